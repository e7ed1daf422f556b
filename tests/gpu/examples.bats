#!/usr/bin/env bats
# The config in configs/ that EXAMPLE names, on a card; tests/gpu/run tries each. The shim would take too long.
# shellcheck disable=SC2154 # bats's `run` sets output
load ../cli/gpu_helpers

CONFIG=$ROOT/configs/${EXAMPLE:-fruit}.yaml

# The large ones are narrowed for the CPU's sake, and run only a few steps at their full size.
NARROW=() SHORT=()
case ${EXAMPLE:-} in
forecast)
    NARROW=(--set=model.{0,1,3,4,6,7}.units=24 --set training.batch_size=32)
    SHORT=(--set training.max_steps=10 --set device_memory_limit=2850MiB)
    ;;
sign)
    NARROW=(--set=model.alexnet.layers.conv{1,2,3,4,5}.filters=8 --set=model.alexnet.layers.fc{6,7}.units=16
        --set=model.{encoder,decoder}.units=16)
    SHORT=(--set training.max_steps=6)
    ;;
esac

# A GPU host is often cut off from the hub.
needs_its_backbones() {
    run trainer check "$CONFIG" --device cpu
    [[ $output != *"the hub cannot be used"* ]] || skip "its backbone cannot be downloaded"
}

# runs_and_repeats PRECISION: it meets its gates, with the libraries doing their part.
runs_and_repeats() {
    needs_its_backbones
    fits "$CONFIG" "${SHORT[@]}" --set precision="$1" --output first
    stderr_lacks "slower kernel"
    fits "$CONFIG" "${SHORT[@]}" --set precision="$1" --output second
    same_run first second
}

@test "follows the CPU in fp32" {
    needs_its_backbones
    trains_as_on_the_cpu 2e-3 "$CONFIG" --set training.max_steps=6 --set 'expect=[]' --threads 2 "${NARROW[@]}"
    scores_as_on_the_cpu out
}

@test "runs and repeats in the default precision" {
    runs_and_repeats auto
    [[ ${EXAMPLE:-} == forecast ]] || return 0
    fits "$CONFIG" "${SHORT[@]}" --set device_memory_limit=1GiB --output tight --json
    metrics_match first/latest/summary.json 0.05
}

@test "runs and repeats in bf16" {
    has_bf16 || skip "the card has no bf16"
    runs_and_repeats bf16
}
