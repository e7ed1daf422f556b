#!/usr/bin/env bats
# trainer tune, and trainer runs.
# shellcheck disable=SC2154 # bats's `run` sets status, output and stderr
load fit_helpers

write_search() {
    write_classifier
    cat >>model.yaml <<'YAML'
tune:
  trials: 16
  space:
    training.optimizer.learning_rate: {log: [1e-5, 1e-1]}
    model.hidden.units: {range: [2, 12]}
    model.hidden.activation: [relu, tanh]
YAML
}

tunes() {
    succeeds tune --threads 1 "$@"
}

@test "the best trial is a config that fit trains to the same score, and nothing is published" {
    write_search
    tunes --set data.test=absent.csv --set 'expect=[test_loss < 0]' --json
    json_holds '.trials == 16 and .stopped > 0 and .best.settings["training.optimizer.learning_rate"] > 0.01'
    json_holds '.best.settings["model.hidden.units"] | . == floor'
    local loss
    loss=$(jq .best.metrics.val_loss <<<"$output")
    [[ $(column status <runs/model/tune/trials.csv | wc -l) == 16 && ! -e runs/model/model.h5 ]]
    grep -q "$PWD/absent.csv" runs/model/tune/best.yaml
    grep -q 'test_loss < 0' runs/model/tune/best.yaml
    grep -q 'scores by trial' runs/model/tune/report.html
    mkdir elsewhere && cd elsewhere
    succeeds fit ../runs/model/tune/best.yaml --set data.test=null --set 'expect=[]' --threads 1 --json
    json_holds ".metrics.val_loss == $loss"
    [[ -e ../runs/model/model.h5 ]]
}

@test "a search that is killed goes on as an unbroken one, and a higher budget extends it" {
    write_search
    tunes --output unbroken
    LD_PRELOAD=$INJECTOR FAULT_CALL=rename FAULT_FILE=search.json FAULT_AT=11 FAULT_ACTION=9 run "$TRAINER" tune --threads 1
    [[ $status == 137 && $(wc -l <runs/model/tune/trials.csv) == 11 ]]
    tunes --set tune.trials=12
    stderr_has "resuming the search"
    stderr_lacks "trial 10 "
    tunes
    diff <(cut -d, -f1-6 runs/model/tune/trials.csv) <(cut -d, -f1-6 unbroken/tune/trials.csv)
}

@test "a changed config starts a new search, and keeps the last" {
    write_search
    tunes --set tune.trials=2
    tunes --set tune.trials=3 --set training.epochs=2 --json
    stderr_has "the config or the data has changed"
    json_holds '.trials == 3'
    [[ $(wc -l <runs/model/tune/earlier-1/trials.csv) == 3 ]]
}

@test "a small space is tried once through, with folds, and a failed trial does not end the search" {
    write_folded_job
    tunes --set 'tune={metric: val_rmse, space: {training.optimizer: [{sgd: 1e20}, {adam: 0.02}], model.drop.rate: [0, 0.9]}}' --json
    json_holds '.trials == 4 and .failed == 2 and .best.settings["model.drop.rate"] == 0'
    grep -q diverged runs/model/tune/trials.csv
    exits 5 tune --set 'tune={space: {training.optimizer: [{sgd: 1e20}]}}'
    stderr_has "no trial finished"
}

@test "trials are spread over ranks" {
    write_search
    ASAN_OPTIONS+=:detect_leaks=0 run --separate-stderr timeout 100 "$BATS_TEST_DIRNAME/launch.sh" -n 2 "$TRAINER" tune --threads 1 --json
    json_holds '.trials == 16 and .exit_code == 0'
    [[ $(column trial <runs/model/tune/trials.csv | xargs) == "$(seq 16 | xargs)" ]]
}

@test "mistakes in the space are found before any trial" {
    write_search
    local space message
    while IFS='|' read -r space message; do
        exits 2 tune --set tune.space=null --set "tune.space=$space"
        stderr_has "$message"
    done <<'CASES'
{model.hiden.units: [4, 8]}|hidden
{model.hidden.units: [4, -8]}|units
{model.hidden.units: {log: [0, 8]}}|'log' needs ends above 0
{model.hidden.units: {range: [8, 4]}}|lower end
{model.hidden.units: 4}|needs a list of values
{threads: [1, 2]}|does not change the model
CASES
    exits 2 tune --set tune.metric=test_loss
    stderr_has "tune.metric names 'test_loss'"
    exits 2 tune --set data.validation=null
    stderr_has "held-out rows"
    exits 2 tune --set tune=null
    stderr_has "the config needs 'tune'"
    [[ ! -e runs ]]
}

@test "runs lists the metrics and the settings that differ, as --set would give them" {
    write_classifier
    succeeds fit --quiet
    succeeds fit --quiet --set model.hidden.units=3
    exits 4 fit --quiet --set training.epochs=1 --set 'expect=[val_loss < 0.0001]'
    succeeds runs --json
    json_holds '.runs | map([.status, .published]) == [["finished", false], ["finished", true], ["rejected", false]]'
    json_holds '.runs[1] | .settings == {"model.hidden.units": 3, "training.epochs": 10} and .metrics.val_loss > 0'
    succeeds runs runs/model
    stdout_has "model.hidden.units=8 training.epochs=1 "
    exits 3 runs nowhere
    stderr_has "holds no run"
}

@test "losses of different meanings are not compared without a warning" {
    write_folded_job
    local brief=(--set training.epochs=1 --strict)
    for axis in 'training.loss: [mse, mae]' 'data.columns.y: [{type: number, scale: minmax}, number]'; do
        exits 2 tune "${brief[@]}" --set "tune={space: {$axis}}"
        stderr_has "changes what val_loss measures"
    done
    succeeds tune "${brief[@]}" --set 'training.metrics=[mae]' --set 'tune={metric: val_mae, space: {training.loss: [mse, mae]}}'
}
