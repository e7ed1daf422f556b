#!/usr/bin/env bats
# Every write, sync, rename and large allocation of a run fails in turn, or is where the run is killed.
# shellcheck disable=SC2154 # fit_flags comes from fit_helpers.bash
load fit_helpers

# `before` has a published model; `after` is what retraining makes of it when nothing goes wrong.
setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    write_walker 10 1
    trainer fit --quiet --output before --set training.epochs=1 "${fit_flags[@]}"
    sed -i 's/epochs: 3/epochs: 2, early_stopping: {patience: 5}, checkpoint_every: 1 step/' model.yaml
    echo 'expect: [val_loss < published]' >>model.yaml
    cp -a before after
    trainer fit --quiet --output after "${fit_flags[@]}"
}

setup() {
    cd "$BATS_FILE_TMPDIR" || return
}

sweep() {
    output=$(bash "$ROOT/tests/faults/sweep" "$TRAINER" "$INJECTOR" "$1" "$2" "${fit_flags[@]}")
    ((output >= $3)) || fail "the run made fewer than $3 such calls"
}

@test "any write may fail" {
    sweep write fail 20
}

@test "any sync may fail" {
    sweep sync fail 12
}

@test "any rename may fail" {
    sweep rename fail 7
}

@test "making any folder or link may fail" {
    sweep create fail 2
}

@test "any large allocation may fail" {
    sweep allocate fail 5
}

@test "it may be killed at any sync" {
    sweep sync "$(kill -l KILL)" 12
}

@test "a file system that is really full" {
    unshare --map-root-user --mount true || skip "no user namespaces here to mount a small file system in"
    run -0 unshare --map-root-user --mount bash "$ROOT/tests/faults/sweep" "$TRAINER" "" space fail "${fit_flags[@]}"
    ((output >= 4))
}

@test "without the locale C.UTF-8, 'drop' is refused rather than matched another way" {
    printf 'words,class\nÄpfel und Birnen,a\nÖl,b\n' >text.csv
    printf '%s\n' 'data: {train: text.csv, target: class, columns: {words: {type: text, drop: Ö.}}}' \
        'model: [embedding: 2, global_max_pool, dense: auto]' >text.yaml
    run -6 --separate-stderr sabotaged locale 1 fail-on text.yaml
    stderr_has "needs the locale C.UTF-8"
    fits text.yaml
    LD_PRELOAD=$INJECTOR FAULT_CALL=locale FAULT_AT=1 FAULT_ACTION=fail-on exits 6 predict out text.csv
    stderr_has "set LOCPATH"
    stdout_is
}
