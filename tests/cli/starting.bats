#!/usr/bin/env bats
# The places and the configs that `fit` must start in and from.
# shellcheck disable=SC2030,SC2031 # each test has its own paused process
load fit_helpers

setup() {
    common_setup
    write_walker 10 1
}

@test "two fits are kept apart on a file system without flock, or without any lock" {
    for lacking in flock all; do
        export FAULT_LOCKS=$lacking
        pause_at_rename checkpoint.h5:1
        LD_PRELOAD=$INJECTOR fit_exits 7
        kill -KILL "$paused"
        wait "$paused" || paused=''
        LD_PRELOAD=$INJECTOR fits
        [[ -f out/model.h5 && -z $(find out -name '.*') ]]
        rm -r out
    done
}

@test "an output folder that was copied with its links followed serves fit and publish" {
    fits --output first
    cp -rL first out
    succeeds publish out/latest
    fits --seed 1
    latest_is 0002
    [[ ! -e out/latest.kept ]]
    cp -rL out again && echo mine >again/latest/notes
    fits --output again
    [[ -L again/latest && $(ls again/latest.kept) == notes ]]
}

@test "check refuses an output folder that fit could not use, and makes none" {
    touch file && ln -s nowhere dangling && mkdir -p taken/model.h5
    for folder in file file/runs dangling/runs taken; do
        exits 2 check --output "$folder"
        stderr_has "cannot write $folder"
        run ! trainer fit --output "$folder"
        stdout_has "cannot write"
    done
    succeeds check --output new/runs
    [[ ! -e new && -z $(find . -name '*.tmp') ]]
}

@test "a fit typed in the shell of srun --pty is one process" {
    export SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=0 SLURM_PTY_PORT=40000
    fits --json
    json_holds '.ranks == 1 and .published'
}

@test "numbers and flags in quotes train the same model" {
    write_table table.csv
    cat >quoted.yaml <<'YAML'
data: {train: table.csv, validation: "0.2", input: [a, b], target: class, csv: {header: "true", skip_rows: "0"}}
model: [{dense: {units: "4", use_bias: "false"}}, {dropout: "0.1"}, {dense: {units: "2", activation: softmax}}]
training: {optimizer: {adam: "1e-2"}, epochs: "2", early_stopping: "true", class_weight: {high: "2"}}
keep_runs: "2"
seed: "3"
YAML
    tr -d '"' <quoted.yaml >plain.yaml
    fits quoted.yaml
    fits plain.yaml --output plain
    h5diff out/model.h5 plain/model.h5 /weights
    fit_exits 2 quoted.yaml --set 'training.epochs="many"'
    stderr_has "'epochs' must be a whole number, not 'many'"
}
