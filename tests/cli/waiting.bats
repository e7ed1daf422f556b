#!/usr/bin/env bats
# One SIGTERM ends any wait on a pipe.
load helpers

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    write_classifier
    write_table many.csv 20000
    trainer fit --quiet --threads 1 --set training.epochs=1
}

setup() {
    common_setup
    MODEL=$BATS_FILE_TMPDIR/runs/model MANY=$BATS_FILE_TMPDIR/many.csv
    mkfifo pipe
}

# stops ARGUMENT...: trainer gets one SIGTERM after a second, and must end by it.
stops() {
    status=0
    timeout --foreground --preserve-status --kill-after 30 1 "$TRAINER" "$@" 2>messages || status=$?
    [[ $status == 143 ]] || fail "trainer $*: exit $status: $(<messages)"
}

@test "waiting for a writer" {
    stops predict "$MODEL" pipe -o answers.csv --json >result.json
    [[ -z $(find . -name '*answers*') ]]
    stops fit pipe
}

@test "waiting for input" {
    exec 5<>pipe
    head -n 5 "$MANY" >&5
    stops predict "$MODEL" - <pipe
    stops check /dev/stdin <pipe
}

@test "waiting for a reader" {
    stops predict "$MODEL" "$MANY" -o pipe
    stops export "$MODEL" -o pipe
}

@test "waiting for a reader to take more" {
    exec 5<>pipe
    stops predict "$MODEL" "$MANY" -o pipe
    stops predict "$MODEL" "$MANY" >pipe
}

@test "HDF5 in a pipe is refused without waiting" {
    exits 3 predict "$MODEL" pipe:/rows
    stderr_has "HDF5 cannot be read from a pipe"
}
