#!/usr/bin/env bats
# Several ranks on GPUs: NCCL between cards, host memory otherwise, and no rank left waiting.
# shellcheck disable=SC2154 # bats's `run` sets status, output and stderr
load gpu_helpers

FIT=("$TRAINER" fit --output out "${fit_flags[@]}" --set precision=fp32)
ASAN_OPTIONS+=:detect_leaks=0 # Open MPI keeps what it allocates

# launch_exits CODE ARGUMENT...: a job that hangs fails the test.
launch_exits() {
    local tool
    for tool in mpirun ip; do
        command -v $tool >/dev/null || skip "$tool was not found"
    done
    [[ -e $TRAINER_MODULES/trainer-mpi.so ]] || skip "the MPI module was not built"
    run --separate-stderr timeout --kill-after 5 100 "$BATS_TEST_DIRNAME/launch.sh" "${@:2}"
    [[ $status == "$1" ]] || fail "mpirun ${*:2}: exit $status, not $1"
}

needs_nccl() {
    (($(trainer devices --json | jq '.devices | length') > 2)) || skip "it needs two cards"
    ! on_shim || [[ -e $SHIM/shim/nccl.o ]] || skip "NCCL's header was not found"
}

# Dropout, shuffling, and a last batch of one row, which leaves a rank with none.
write_uneven_job() {
    write_restless_job
    sed -i '/batch_norm/d; s/validation: 40/validation: 39/; s/epochs: 4/epochs: 2/' model.yaml
}

# two_ranks_match_one FLAG...
two_ranks_match_one() {
    fits --output alone --set precision=fp32 "$@"
    launch_exits 0 -n 2 "${FIT[@]}" "$@" --json
    json_holds '.ranks == 2'
    metrics_match alone/latest/summary.json 1e-4
}

@test "ranks with a card each sum by NCCL" {
    needs_nccl
    write_uneven_job
    two_ranks_match_one --set training.micro_batch=5
    stderr_lacks "host memory"
}

@test "a model of several buckets sums each by NCCL" {
    needs_nccl
    write_classifier
    SHIM_REPORT=shim.json two_ranks_match_one --set training.max_steps=3 --set training.batch_size=4 \
        --set data.validation=4 --set 'training.optimizer={sgd: 0.1}' \
        --set 'model=[dense: 520, dense: 520, dense: {units: 2, activation: softmax}]'
    on_shim || return 0
    json_holds '.sums == 2 * 3' shim.json
}

@test "ranks that share a card sum in host memory" {
    write_uneven_job
    two_ranks_match_one --device cuda:0
    stderr_has "ranks share a card, so gradients are summed in host memory"
}

@test "ranks that share a card divide its memory" {
    needs_shim
    write_classifier
    SHIM_MEMORY=400000000 succeeds devices --json
    local half=$(($(jq '.devices[1].free_bytes' <<<"$output") / 2))
    SHIM_MEMORY=400000000 succeeds check --device cuda
    SHIM_MEMORY=400000000 launch_exits 6 -n 2 "${FIT[@]}" --device cuda:0
    stderr_has "($((half * 4 / 5)) bytes) is free for it"
}

@test "if one rank has no NCCL, all sum in host memory" {
    needs_nccl
    write_uneven_job
    fits --output alone --set precision=fp32
    launch_exits 0 -n 1 "${FIT[@]}" --json : -n 1 env SHIM_LACKS=nccl TRAINER_NO_NCCL=1 "${FIT[@]}"
    stderr_has "NCCL is not available, so gradients are summed in host memory"
    metrics_match alone/latest/summary.json 1e-4
}

@test "NCCL that does not start is exit 6, with a way round" {
    needs_shim
    needs_nccl
    write_classifier
    SHIM_LACKS=network launch_exits 6 -n 2 "${FIT[@]}"
    stderr_has "failed in meeting the other ranks: NCCL says"
    stderr_has "TRAINER_NO_NCCL=1"
}

@test "NCCL that never finishes starting is exit 6, on one rank or on all" {
    needs_shim
    needs_nccl
    write_classifier
    export TRAINER_NCCL_SECONDS=1
    SHIM_LACKS=answer launch_exits 6 -n 2 "${FIT[@]}"
    stderr_has "has waited 1 s for NCCL to start"
    stderr_has "TRAINER_NO_NCCL=1"
    launch_exits 6 -n 1 "${FIT[@]}" : -n 1 env SHIM_LACKS=answer "${FIT[@]}"
    stderr_has "has waited 1 s for NCCL to start"
}

@test "a card that fails ends every rank, whether or not NCCL notices" {
    needs_shim
    needs_nccl
    write_restless_job
    local failing=(-n 1 "${FIT[@]}" : -n 1 env SHIM_BREAKS=3 "${FIT[@]}")
    SHIM_LACKS=shared-memory launch_exits 6 "${failing[@]}"
    stderr_has "NCCL says: a remote process has exited"
    TRAINER_NCCL_SECONDS=1 launch_exits 6 "${failing[@]}"
    stderr_has "has waited 1 s for the other ranks' gradients"
}

@test "divergence ends every rank" {
    needs_nccl
    write_classifier
    launch_exits 5 -n 2 "${FIT[@]}" --set 'training.optimizer={sgd: 1e30}'
}
