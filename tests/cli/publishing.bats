#!/usr/bin/env bats
# What publishing replaces and keeps, what the exit code says of it, and what a killed command leaves.
# shellcheck disable=SC2016,SC2030,SC2031 # inner shells expand TRAINER; each test has its own paused process
load fit_helpers

setup() {
    common_setup
    write_walker 10 1
    fits
    cp out/model.h5 first.h5
}

@test "a published model that is a link is replaced, and what it led to is not" {
    cp first.h5 elsewhere.h5
    ln -sf ../elsewhere.h5 out/model.h5
    fits --seed 1
    stderr_has "out/model.h5 was a link"
    cmp first.h5 elsewhere.h5
    ln -sf 0002/best.h5 out/model.h5
    succeeds publish out/0001
    [[ ! -L out/model.h5 ]]
    run -1 cmp -s first.h5 out/0002/best.h5
}

@test "a run that fails its rules does not reach the published model through a link" {
    local rejected=(--set 'expect=[val_mae < 0.001]')
    ln -sf latest/best.h5 out/model.h5
    fit_exits 4 --seed 1 "${rejected[@]}"
    cmp first.h5 out/model.h5
    ln -sf ../model.h5 out/0002/best.h5
    fit_exits 4 --seed 1 --resume --set training.epochs=4 "${rejected[@]}"
    cmp first.h5 out/model.h5
}

@test "a published model keeps the group and the mode of the last" {
    local group
    group=$(id -G | awk '{ print $NF }')
    ((EUID != 0)) || group=4321
    chgrp "$group" out/model.h5 && chmod 440 out/model.h5
    fits --seed 1
    [[ $(stat -c '%g %a' out/model.h5) == "$group 440" ]]
    succeeds publish out/0001
    [[ $(stat -c '%g %a' out/model.h5) == "$group 440" ]]
}

@test "what fails after publishing is a warning, even under --strict" {
    write_classifier
    fits --output new
    rm -r out && mv new out && cp out/model.h5 first.h5
    run -0 --separate-stderr sabotaged rename summary.json:1 fail --seed 1 --strict --json
    json_holds '.published and .exit_code == 0 and (.warnings[0] | test("the model is published, but"))'
    run -0 bash -c '"$TRAINER" publish out/0001 >/dev/full'
    cmp first.h5 out/model.h5
    run -0 bash -c '"$TRAINER" fit --output out --seed 2 --junit /dev/full >&-'
    run -1 cmp -s first.h5 out/model.h5
}

@test "two signals after publishing leave the exit code at 0" {
    mkfifo results.xml # it waits there, with the run complete
    "$TRAINER" fit --output out --seed 1 --junit results.xml >log 2>&1 3>&- &
    paused=$!
    until [[ -f out/0002/summary.json ]]; do kill -0 "$paused" && sleep 0.01; done
    kill -TERM "$paused"
    sleep 0.2
    kill -TERM "$paused" || true
    wait "$paused"
    paused=''
}

@test "the next command removes a killed one's temporary, but neither a live one's nor a user's file" {
    mkdir answers && touch answers/.notes.2024-01.tmp && mkfifo rows
    LD_PRELOAD=$INJECTOR FAULT_CALL=sync FAULT_AT=1 FAULT_ACTION=$(kill -l KILL) FAULT_MARK=struck \
        run -137 "$TRAINER" export out -o answers/killed.onnx
    compgen -G 'answers/.killed*'
    "$TRAINER" predict out rows -o answers/live.csv 3>&- &
    paused=$!
    until compgen -G 'answers/.live*'; do kill -0 "$paused" && sleep 0.01; done
    succeeds predict out train.csv -o answers/other.csv
    cat train.csv >rows
    wait "$paused"
    paused=''
    [[ $(LC_ALL=C ls -A answers) == $'.notes.2024-01.tmp\nlive.csv\nother.csv' ]]
}
