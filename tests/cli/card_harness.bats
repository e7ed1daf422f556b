#!/usr/bin/env bats
# The scripts behind ./test-gpu and ./bench-gpu, in a tree of mock tests and programs that hang, crash and are lacking.
# shellcheck disable=SC2154,SC2016 # bats's `run` sets output, and the mocks expand their own variables
load helpers

# mock FILE: a script, from stdin.
mock() {
    mkdir -p "$(dirname "$1")"
    { echo '#!/bin/bash' && cat; } >"$1"
    chmod +x "$1"
}

setup() {
    common_setup
    mkdir -p tests/{gpu,cli,bench}
    cp "$ROOT"/tests/gpu/{run,bench,harness.bash,table.jq} tests/gpu
    cp "$ROOT/tests/bench/gpu_targets.txt" tests/bench
    touch tests/cli/{keras,gpu,resume}.bats
    export HERE=$PWD RESULTS=results JOBS=4
    mock tests/bench/workloads/make_data </dev/null
    mock trainer <<'MOCK'
case $* in
devices*) echo '{"devices": [{"name": "cuda:0", "description": "mock", "compute_capability": "'"${CARD:-9.0}"'"}]}' ;;
*cnn.yaml*--json*) sleep 600 ;;
*alexnet.yaml*) echo "a fault" >&2 && kill -SEGV $$ ;;
*) [[ ! $* =~ batch_size=([0-9]+) ]] || batch=${BASH_REMATCH[1]}
   echo "{\"batch_size\": $batch, \"examples_per_second\": ${batch}000, \"device_memory_bytes\": 3145728}" ;;
esac
MOCK
    mock tests/unit/test_cuda <<'MOCK'
case $TEST_CASE in
list) printf '%s\n' $CASES ;;
hangs*) timeout 600 sleep 600 & echo $! >"$HERE/stray" && wait ;; # which is in a process group of its own
crashes) echo "last words" && kill -SEGV $$ ;;
leaks) echo "ok 1 - leaks" && exit 99 ;;
silent) ;;
skips) echo "not ok 1 # SKIP skips" ;;
*) echo "ok 1 - $TEST_CASE" ;;
esac
MOCK
}

stray_ends() {
    local tries
    for ((tries = 0; tries < 200; tries++)); do
        grep -qs ') [^Z]' "/proc/$(<stray)/stat" || return 0
        sleep 0.05
    done
    fail "a process was left running"
}

@test "a test that hangs or crashes hides no other, and leaves no process" {
    CASES="hangs crashes leaks silent skips passes" TEST_TIMEOUT=3 run -1 tests/gpu/run
    stdout_has "FAIL  test_cuda: hangs (still running after 3 s)"
    stdout_has "FAIL  test_cuda: crashes (status 139)"
    stdout_has "FAIL  test_cuda: leaks (status 99)"
    stdout_has "FAIL  test_cuda: silent (it ran no test)"
    grep -q "^1 passed, 4 failed, 1 skipped, 0 not run" results/tests.txt
    grep -q "last words" results/tests.log
    stray_ends
}

@test "the deadline names what did not run, and is a failure" {
    CASES="passes hangs waits" JOBS=1 DEADLINE=4 run -1 tests/gpu/run
    stdout_has "LATE  test_cuda: hangs"
    stdout_has "LATE  test_cuda: waits"
    stdout_has "1 passed, 0 failed, 0 skipped, 2 not run in time"
    DEADLINE=8m run -2 tests/gpu/run
    stdout_has "DEADLINE must be a whole number"
}

@test "results are on disk as they come, and a signal ends the tests too" {
    CASES="passes hangs" JOBS=1 tests/gpu/run >/dev/null 2>&1 3>&- &
    local runner=$!
    until [[ -s stray ]]; do kill -0 $runner && sleep 0.05; done
    grep -q "ok    test_cuda: passes" results/tests.txt
    kill $runner
    stray_ends
}

@test "each Bats test runs alone whatever its name, and ONLY picks some" {
    printf '@%s\n' 'test "a (b) [c] + d" {' >tests/cli/keras.bats
    printf '%s\n' 'skip "no tool"' '}' '@test "a" {' 'true' '}' '@test "a fault" {' 'false' '}' >>tests/cli/keras.bats
    run -1 env -i PATH="${PATH#"$BATS_LIBEXEC":}" ONLY=keras JOBS=2 tests/gpu/run
    stdout_has "skip  keras.bats: a (b) [c] + d (no tool)"
    stdout_has "1 passed, 1 failed, 1 skipped"
    ONLY=nothing run -1 tests/gpu/run
}

@test "a GPU test program lists its cases, and runs one" {
    local program
    program=$(dirname "$TRAINER")/tests/unit/test_cuda
    TEST_CASE=list run -0 "$program"
    ((${#lines[@]} > 1))
    CMOCKA_MESSAGE_OUTPUT=TAP TEST_CASE=a_device_is_chosen_by_name run -0 "$program"
    [[ $(grep -cE '^(not )?ok ' <<<"$output") == 1 ]] || fail "not one case"
}

# Beside trainer's 1 ms, PyTorch takes 4 ms, or 1.18 in a graph, and JAX 0.5.
mock_peers() {
    mock python <<'MOCK'
case $* in
-c*) [[ $2 != *"${LACKS:-nothing}"* ]] && exit ;;
*jax*) micros=500 ;;
*graph*) micros=1180 ;;
*) micros=4000 ;;
esac
echo "{\"batch_size\": 512, \"examples_per_second\": $((512000000 / ${micros:?})), \"device_memory_bytes\": 5242880}"
MOCK
    export PYTHON=$PWD/python
}

@test "the table sets our time against the best peer's, and gives the memory" {
    mock_peers
    ONLY=lstm run -0 tests/gpu/bench
    stdout_has "| lstm | 512 | tf32 | 1 | 4 | 1.18 |  | 1.18x | 1.15x: meets |"
    stdout_has "| lstm | 512 | bf16 | 1 | 4 | 1.18 |  | 1.18x | 1.2x: MISSES |"
    stdout_has "| lstm | 512 | tf32 | 2850 | 3 | 1 | 5 | 5 |"
    stdout_has "| lstm | 512 | tf32 | 1024 | 3 | 1 |  |  |"
    ONLY=mlp run -0 tests/gpu/bench
    grep -qF "| mlp | 512 | tf32 | 1 | 4 | 1.18 | 0.5 | 0.5x | 1.1x: MISSES |" results/bench.md
    LACKS=jax ONLY=mlp run -0 tests/gpu/bench
    stdout_has "| 1.18 | skipped | 1.18x | 1.1x: a peer is lacking |"
    ONLY=seq2seq run -1 tests/gpu/bench # the mock's batch is not this workload's
    stdout_has "| seq2seq | 32 | tf32 | 1 | failed | failed |  |  | 2x |"
}

@test "a workload that hangs or crashes hides no other, and a host without Python skips the peers" {
    PYTHON=absent BENCH_TIMEOUT=3 run -1 tests/gpu/bench
    stdout_has "| cnn | 128 | tf32 | timed out | skipped | skipped | skipped |  | 1.15x |"
    stdout_has "| alexnet | 128 | bf16 | failed |"
    stdout_has "| sign | 1 | bf16 | 1 | skipped |"
    grep -q "a fault" results/bench.log
}

@test "a card without bf16 is timed in fp32, and the deadline holds" {
    CARD=7.0 ONLY=n DEADLINE=3 run -1 tests/gpu/bench
    stdout_has "| cnn | 128 | fp32 | not run in time |"
    stdout_lacks bf16
}
