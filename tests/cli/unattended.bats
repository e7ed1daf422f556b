#!/usr/bin/env bats
# The lock, signals, housekeeping, and files and data that change behind a run's back.
# shellcheck disable=SC2016,SC2030,SC2031 # inner shells expand TRAINER; each test has its own paused process
load fit_helpers

setup() {
    common_setup
    write_restless_job
}

@test "a second fit or a publish is turned away at once, and a killed run leaves no lock" {
    fits
    pause_at_rename checkpoint.h5:1 --set 'training.checkpoint_every=1 step'
    local before
    before=$(find out -printf '%p %s %T@\n' | sort)
    fit_exits 7 --json
    json_holds ".error | test(\"out is in use.*process $paused .*run 0002 at epoch 1, step 1\")"
    exits 7 publish out/0001
    exits 3 eval out/latest
    stderr_has "the run out/latest has no model: it is still training"
    [[ $(find out -printf '%p %s %T@\n' | sort) == "$before" ]]
    kill -KILL "$paused"
    wait "$paused" || paused=''
    fits
    latest_is 0002
}

@test "SIGUSR1 checkpoints and goes on" {
    fits --output unbroken
    pause_at_rename config.yaml:1
    kill -USR1 "$paused"
    continue_paused 0
    same_run unbroken out
    rm -r out
    pause_at_rename config.yaml:1 --set 'training.optimizer={sgd: 1e30}'
    kill -USR1 "$paused"
    continue_paused 5
    [[ -f out/0001/checkpoint.h5 ]] # a run that diverges makes none of its own accord
}

@test "a second signal ends it at once" {
    write_walker 0 1
    mkdir -p out/0001 && touch out/0001/events.jsonl && mkfifo out/0001/config.yaml # where it will hang
    "$TRAINER" fit --output out --json >result.json 2>log 3>&- &
    paused=$!
    until grep -q resuming log; do sleep 0.01; done
    kill -TERM "$paused"
    sleep 0.2
    kill -TERM "$paused"
    wait "$paused" || status=$?
    paused=''
    [[ $status == 143 && ! -e out/0001/summary.json ]]
    json_holds '.status == "interrupted" and .exit_code == 143 and .error == "stopped by a second signal"' result.json
}

@test "a closed stdout and a file size limit are errors" {
    run -6 --separate-stderr bash -c '"$TRAINER" fit --output unpublished --no-publish >&-'
    stderr_has "error: cannot write"
    fits
    cp out/model.h5 published.h5
    run -6 --separate-stderr bash -c 'ulimit -f 8; "$TRAINER" fit --quiet --output out --seed 1'
    stderr_has "cannot write out/0002/checkpoint.h5: File too large; raise the file size limit"
    cmp published.h5 out/model.h5
    fits --resume --seed 1
}

@test "keep_runs spares the published run and folders that are not runs" {
    mkdir -p out/0003 && touch out/0003/notes.txt
    fits --set keep_runs=2
    for seed in 1 2 3; do
        fits --set keep_runs=2 --seed $seed --no-publish
    done
    [[ $(cd out && echo *) == "0001 0003 0004 0005 latest model.h5" && -e out/0003/notes.txt ]]
    fits --set keep_runs=1 --seed 4
    [[ $(cd out && echo *) == "0003 0006 latest model.h5" ]]
}

@test "a table that grows, is replaced or vanishes during a run is exit 3, and nothing is published" {
    for change in 'echo r0,1,2,red,low,3 >>table.csv' 'head -n 150 table.csv >new && mv new table.csv' 'rm table.csv'; do
        pause_at_rename config.yaml:1
        eval "$change"
        continue_paused 3
        stderr_has "table.csv: changed while it was in use"
        [[ ! -e out/model.h5 && ! -e out/latest/checkpoint.h5 ]]
    done
}

@test "so is a file of lines; if only its date has changed, the run resumes" {
    local columns=(--set 'data.train={a: a.txt, b: b.txt, colour: colour.txt, class: class.txt}')
    awk -F, 'NR > 1 { print $2 >"a.txt"; print $3 >"b.txt"; print $4 >"colour.txt"; print $5 >"class.txt" }' table.csv
    fits "${columns[@]}" --output unbroken
    pause_at_rename checkpoint.h5:1 "${columns[@]}" --set 'training.checkpoint_every=7 steps'
    touch --date tomorrow b.txt
    continue_paused 3
    stderr_has "b.txt: changed while it was in use"
    fits "${columns[@]}" --json
    json_holds '.resumed_from_step == 7'
    same_run unbroken out
}

@test "a model file that is cut short or altered is refused" {
    fits
    head -c "$(($(wc -c <out/model.h5) - 1))" out/model.h5 >cut.h5
    exits 3 eval cut.h5
    stderr_has "cut.h5 is damaged"
    stderr_lacks HDF5-DIAG
    cp out/model.h5 altered.h5
    alter_weight altered.h5 /weights/hidden/bias
    exits 3 predict altered.h5 table.csv
    stderr_has "/weights/hidden/bias does not match its checksum"
    exits 3 eval out/latest/checkpoint.h5
    stderr_has "a run's model is best.h5"
}
