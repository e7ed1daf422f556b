#!/usr/bin/env bats
# Cards from before Ampere, as the shim poses as them: which toolkit, cuDNN and precision serve which.
# shellcheck disable=SC2154,SC2030,SC2031 # bats's `run` sets output and stderr, and each test exports its own card
load gpu_helpers

@test "a card that the toolkit does not serve is exit 6, with the toolkit that does" {
    needs_shim
    write_classifier
    SHIM_CUDA=13 SHIM_CARD=70 refused "has compute capability 7.0, and a build with CUDA 13 needs 7.5"
    stdout_has "build trainer with CUDA 12"
    SHIM_CUDA=12 SHIM_CARD=52 refused "has compute capability 5.2, and a build with CUDA 12 needs 6.0"
    stdout_lacks "build trainer"
    SHIM_CUDA=13 SHIM_CARD=70 fits --device auto --set training.max_steps=1 --json
    stderr_has "the GPU cannot be used: the card is too old"
    json_holds '.device == "cpu"'
}

@test "Pascal, Volta and Turing train in fp32 by default, as the CPU does" {
    needs_shim
    write_picture_job
    fits --device cpu --output cpu
    for host in "12 60 91002" "12 70 90000" "13 75 91900"; do
        read -r cuda card cudnn <<<"$host"
        SHIM_CUDA=$cuda SHIM_CARD=$card SHIM_CUDNN=$cudnn fits --device auto --strict --json
        json_holds '.device == "cuda:0" and .precision == "fp32"'
        stderr_lacks "tf32"
        metrics_match cpu/latest/summary.json 1e-4
    done
}

@test "before Ampere, tf32 becomes fp32 with a note, and bf16 is exit 6" {
    needs_shim
    write_classifier
    local job=(--set training.max_steps=2 --json)
    export SHIM_CARD=75
    succeeds devices
    stdout_has "compute capability 7.5"
    fit_exits 6 "${job[@]}" --set precision=bf16
    stderr_has "precision bf16 needs compute capability 8.0, and test shim, not a GPU has 7.5; set precision to auto"
    [[ ! -e out/0001 ]] || fail "a run was started"
    fits "${job[@]}" --set precision=tf32 --strict
    stderr_has "computes in fp32"
    json_holds '.precision == "fp32"'
    fits "${job[@]}" --set precision=bf16 --device auto
    stderr_has "the GPU cannot be used: precision bf16 needs"
    SHIM_CARD=80 fits "${job[@]}" --set precision=bf16
    json_holds '.precision == "bf16"'
}

@test "a cuDNN that has dropped the card is exit 6, with the versions that serve it" {
    needs_shim
    export SHIM_CUDA=12 SHIM_CARD=70 SHIM_CUDNN=91100
    write_picture_job
    fit_exits 6
    stderr_has "version 9.11 needs compute capability 7.5, and test shim, not a GPU has 7.0; install cuDNN 9.0 to 9.10"
    write_classifier
    fits --set training.max_steps=1
}
