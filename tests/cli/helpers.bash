# What the command tests share. Each test starts in an empty folder of its own.
# A file with a setup() of its own calls common_setup from it.
# shellcheck disable=SC2154 # bats's `run` sets status, output and stderr
if declare -F bats_require_minimum_version >/dev/null; then
    bats_require_minimum_version 1.5.0
else
    # shellcheck source=/dev/null
    source "${BASH_SOURCE[0]%/*}/old_bats.bash"
fi

ROOT=$(cd "$BATS_TEST_DIRNAME/../.." && pwd)
TRAINER=${TRAINER:-$ROOT/build/trainer}
export ROOT TRAINER
[[ -n ${TRAINER_TEST_HARDWARE:-} ]] || export CUDA_VISIBLE_DEVICES= # so that `device: auto` is the CPU on any host
# A sanitizer's finding must not pass for one of trainer's own exit codes.
export ASAN_OPTIONS=exitcode=99:allocator_may_return_null=1:${ASAN_OPTIONS:-}
export UBSAN_OPTIONS=exitcode=99:print_stacktrace=1
export TSAN_OPTIONS=exitcode=99

common_setup() {
    cd "$BATS_TEST_TMPDIR" || return
}

setup() {
    common_setup
}

trainer() {
    "$TRAINER" "$@"
}

# fail MESSAGE: ends the test, showing what the last command printed.
fail() {
    printf '%s\n-- stdout:\n%s\n-- stderr:\n%s\n' "$1" "${output:-}" "${stderr:-}" >&2
    return 1
}

# exits CODE ARGUMENT...: runs trainer, keeping $output and $stderr apart, and checks its exit code.
exits() {
    local expected=$1
    shift
    run --separate-stderr "$TRAINER" "$@"
    [[ $status == "$expected" ]] || fail "trainer $*: exit $status, not $expected"
}

succeeds() {
    exits 0 "$@"
}

stdout_has() {
    [[ $output == *"$1"* ]] || fail "stdout lacks: $1"
}

stdout_lacks() {
    [[ $output != *"$1"* ]] || fail "stdout has: $1"
}

stderr_has() {
    [[ $stderr == *"$1"* ]] || fail "stderr lacks: $1"
}

stderr_lacks() {
    [[ $stderr != *"$1"* ]] || fail "stderr has: $1"
}

# stdout_is LINE...
stdout_is() {
    local expected
    expected=$(printf '%s\n' "$@")
    [[ $output == "$expected" ]] || fail "stdout is not:"$'\n'"$expected"
}

# json_holds FILTER [FILE]: the jq filter is true of the file, or else of the last stdout.
json_holds() {
    local json=$output
    [[ $# == 1 ]] || json=$(<"$2")
    [[ $(jq "$1" <<<"$json") == true ]] || fail "not true: $1${2:+ of $json}"
}

# write_table FILE [ROWS]: id, two numbers and a colour, with a class (high, low) and a number that follow from them.
write_table() {
    awk -v rows="${2:-200}" 'BEGIN {
        print "id,a,b,colour,class,amount"
        split("red green blue", colours)
        for (i = 1; i <= rows; i++) {
            a = (i * 37 % 101) / 10; b = (i * 53 % 89) / 10
            printf "r%d,%.1f,%.1f,%s,%s,%.1f\n", i, a, b, colours[i % 3 + 1], (a > b ? "high" : "low"), 100 + 3 * a - 2 * b
        }
    }' >"$1"
}

# write_classifier: model.yaml and table.csv, which train to about 0.95 accuracy in a moment.
write_classifier() {
    write_table table.csv
    cat >model.yaml <<'YAML'
data:
  train: table.csv
  validation: 0.2
  input: [a, b, colour]
  target: class
model:
  - dense: {name: hidden, units: 8, activation: relu}
  - dense: {units: auto, activation: softmax}
training:
  optimizer: {adam: {learning_rate: 0.03}}
  epochs: 10
YAML
}

# write_shops FILE ROWS [SEED]: y is 10 * a, plus 5 in the shops with an even number, plus a little noise. `sold` says
# whether y is above 7.5. `junk`, `coin` and `chance` have nothing to do with anything.
write_shops() {
    awk -v rows="$2" -v state="${3:-1}" 'function draw() { return (state = state * 16807 % 2147483647) / 2147483647 }
    BEGIN {
        print "a,junk,shop,y,sold,coin,chance"
        for (i = 0; i < 9; i++) draw()
        for (i = 0; i < rows; i++) {
            a = draw(); shop = int(draw() * 60); y = 10 * a + 5 * (shop % 2 == 0) + draw() - 0.5
            printf "%.3f,%.3f,s%d,%.3f,%s,", a, draw(), shop, y, (y > 7.5 ? "yes" : "no")
            printf "%s,%.3f\n", (draw() < 0.5 ? "heads" : "tails"), draw()
        }
    }' >"$1"
}

# write_folded_job [TARGET]: three members on shops.csv, with target statistics. An epoch is ten steps.
write_folded_job() {
    write_shops shops.csv 600
    cat >model.yaml <<YAML
data:
  train: shops.csv
  input: [a, junk, shop]
  target: ${1:-y}
  columns: {shop: {type: category, encode: target}}
model:
  - number_embedding: {units: 2, bins: 4}
  - dense: {name: hidden, units: 16, activation: relu}
  - dropout: {name: drop, rate: 0.02}
  - dense: auto
training: {folds: 3, optimizer: {adam: 0.02}, schedule: cosine, batch_size: 41, epochs: 8}
YAML
}

# column NAME: of the CSV on stdin, which has no quoted cells.
column() {
    awk -F, -v name="$1" 'NR == 1 { for (i = 1; i <= NF; i++) if ($i == name) at = i; if (!at) exit 1; next } { print $at }'
}
