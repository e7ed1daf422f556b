#!/usr/bin/env bats
# average_weights, learning_rate_factor and shares in whole runs: delivered, resumed, on ranks and on a GPU.
# shellcheck disable=SC2154 # the helpers set status, output and SHIM
load gpu_helpers

fit_flags=(--threads 1 --device cpu)
ASAN_OPTIONS+=:detect_leaks=0 # Open MPI keeps what it allocates
AVERAGED=(--set training.average_weights=0.9)

setup() {
    common_setup
}

# Its gradients fill several buckets, and the backward pass writes to the shared layer's both early and late.
write_mixed_job() {
    write_table table.csv 60
    cat >model.yaml <<'YAML'
data: {train: table.csv, validation: 11, input: [a, b, colour], target: class}
model:
  - dense: {units: 520, activation: tanh, learning_rate_factor: 3}
  - dense: {name: twice, units: 520, activation: tanh, learning_rate_factor: 0.25, l2: 0.001}
  - dense: {units: 520, activation: tanh}
  - dense: {shares: twice, units: 520, activation: tanh}
  - dense: 1
training:
  optimizer: {sgd: {learning_rate: 0.05, momentum: 0.5, weight_decay: 0.1, global_clipnorm: 1}}
  average_weights: 0.9
  batch_size: 16
  epochs: 2
  deliver: last
YAML
}

# predicts VALUE
predicts() {
    succeeds predict out validation.csv
    [[ $(printf %.4f "${lines[1]}") == "$1.0000" ]] || fail "the answer is not $1"
}

# two_ranks_fit FLAG...
two_ranks_fit() {
    run --separate-stderr timeout --kill-after 5 100 "$BATS_TEST_DIRNAME/launch.sh" -n 2 \
        "$TRAINER" fit --output out "${fit_flags[@]}" --json "$@"
    [[ $status == 0 ]] || fail "exit $status"
    json_holds '.ranks == 2'
}

@test "the average is what is validated, chosen and published" {
    write_walker 40 21 # the weight goes 21, 42, 63, so its average at a decay of a half goes 21, 35, 51
    fits --set training.average_weights=0.5 --json
    history_is val_loss "19 5 11"
    json_holds '.best_epoch == 2'
    predicts 35
    fits --set training.average_weights=0.5 --set training.deliver=last
    predicts 51
    fit_exits 2 --set training.average_weights=1
    stderr_has average_weights
}

@test "a factor multiplies the scheduled rate" {
    write_walker 0 1
    fits --set model.walker.learning_rate_factor=4 --set 'training.schedule={exponential: 0.5}'
    history_is val_loss "4 6 7"
}

@test "a killed run resumes both the weights and their average" {
    write_restless_job
    fits "${AVERAGED[@]}" --output unbroken
    signal_at_rename KILL checkpoint.h5:3 "${AVERAGED[@]}" --set 'training.checkpoint_every=7 steps'
    fits "${AVERAGED[@]}" --json
    json_holds '.resumed_from_step == 14'
    same_run unbroken out
}

@test "folds and trials score the average, as eval does" {
    write_folded_job
    fits "${AVERAGED[@]}" --set training.epochs=3 --json
    local loss
    loss=$(jq .metrics.val_loss <<<"$output")
    succeeds eval out --threads 1 --json
    json_holds ".metrics.loss - $loss | fabs < 1e-6"
    echo 'tune: {trials: 2, space: {training.average_weights: [0, 0.9]}}' >>model.yaml
    succeeds tune model.yaml --output out --threads 1 --set training.epochs=3
    [[ $(column val_loss <out/tune/trials.csv | awk -v loss="$loss" '($1 - loss) ^ 2 < 1e-10' | wc -l) == 1 ]]
}

@test "two ranks train as one does, and resume" {
    write_mixed_job
    fits --output alone
    two_ranks_fit --set training.epochs=1
    two_ranks_fit --resume
    metrics_match alone/latest/summary.json 1e-5
}

@test "a GPU trains as the CPU does, and resumes" {
    ! on_shim || [[ -e $SHIM/trainer-cuda.so ]] || skip "the CUDA toolkit was not found"
    ! on_shim || export TRAINER_MODULES=$SHIM
    write_restless_job
    local flags=("${AVERAGED[@]}" --set model.hidden.learning_rate_factor=0.5 --set precision=fp32)
    fits "${flags[@]}" --output cpu --set training.epochs=2
    fits "${flags[@]}" --device cuda --set training.epochs=1
    fits "${flags[@]}" --device cuda --set training.epochs=2 --resume --json
    json_holds '.device == "cuda:0" and .resumed_from_step == 10'
    metrics_match cpu/latest/summary.json 1e-4
}
