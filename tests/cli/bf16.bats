# precision: bf16 on the CPU. The instructions are emulated, so that every host runs the same tests.
load fit_helpers

BF16=(--set precision=bf16)

# The middle layer is wide enough for bf16, and the others are not.
setup() {
    common_setup
    export TRAINER_EMULATE=amx
    write_table table.csv 160
    cat >model.yaml <<'YAML'
data: {train: table.csv, validation: 32, input: [a, b, colour], target: class}
model:
  - dense: {name: first, units: 256, activation: relu}
  - dense: {name: second, units: 256, activation: relu}
  - dense: {units: 1, activation: sigmoid}
training: {optimizer: {adam: 0.003}, batch_size: 128, epochs: 6}
expect: [val_accuracy >= 0.9]
YAML
}

# histories_differ A B: in more than the seconds, which are the last column.
histories_differ() {
    [[ $(sed 's/,[^,]*$//' "$1") != "$(sed 's/,[^,]*$//' "$2")" ]] || fail "$1 and $2 are the same"
}

@test "it learns, with the same bytes at any thread count, and auto stays fp32" {
    fits --output fp32 --set precision=fp32
    fits --output auto --json
    json_holds '.precision == "fp32"'
    same_run fp32 auto
    for TRAINER_EMULATE in amx avx512_bf16; do
        fits --output one "${BF16[@]}" --json
        json_holds '.precision == "bf16"'
        fits --output three "${BF16[@]}" --threads 3
        same_run one three
        histories_differ one/latest/history.csv fp32/latest/history.csv
    done
}

@test "eval in bf16 is near fp32's, and an int8 model predicts the same with AMX as without" {
    fits
    succeeds eval out/model.h5 --data table.csv --json
    local exact
    exact=$(jq .metrics.loss <<<"$output")
    succeeds eval out/model.h5 --data table.csv --json "${BF16[@]}"
    json_holds ".metrics.loss - $exact | . != 0 and fabs < 0.002"
    succeeds quantize --output out -o int8.h5
    succeeds predict int8.h5 table.csv -o amx.csv
    TRAINER_EMULATE=none succeeds predict int8.h5 table.csv -o plain.csv
    cmp amx.csv plain.csv
}

@test "without the instructions it is fp32, with a note" {
    TRAINER_EMULATE=none
    fits --output fp32
    fits "${BF16[@]}" --json --strict
    stderr_has "the CPU computes in fp32"
    json_holds '.precision == "fp32"'
    same_run fp32 out
    succeeds check --json
    json_holds '.bf16_pays == false and .bf16_share == 0'
    succeeds devices --json
    json_holds '.devices[0] | .bf16 == null and (.instruction_sets | type) == "array"'
}

@test "check, bench and devices say what bf16 does or would do" {
    succeeds check --json --set model.first.units=1024 --set model.second.units=1024
    stderr_has "precision: bf16 should train faster here"
    json_holds '.precision == "fp32" and .bf16_pays and .bf16_share > 0.9'
    succeeds check --set model.second.units=8
    stderr_lacks "precision: bf16"
    succeeds check --set model.second.units=8 "${BF16[@]}"
    stderr_has "no product of this model is large enough"
    succeeds bench --steps 1 --no-layers --json "${BF16[@]}"
    stderr_has "% of the multiplications run in bf16 on emulated AMX"
    json_holds '.precision == "bf16" and .bf16_share > 0.9'
    succeeds devices
    stdout_has "precision bf16 runs on emulated AMX"
}

@test "a run resumes bit for bit, or with a note on a processor that lacks the instructions" {
    local job=("${BF16[@]}" --set 'training.checkpoint_every=2 steps')
    fits --output unbroken "${job[@]}"
    signal_at_rename KILL checkpoint.h5:2 "${job[@]}"
    cp -a out moved
    fits "${job[@]}"
    stderr_lacks "rounding"
    same_run unbroken out
    TRAINER_EMULATE=none fits --output moved "${job[@]}" --json
    json_holds '.resumed_from_step == 2'
    stderr_has "the run computed in bf16 ("
    stderr_has "emulated AMX) and goes on in fp32 ("
}
