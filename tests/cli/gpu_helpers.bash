# What the GPU tests share. They run on the shim of tests/gpu, or on a card if TRAINER_TEST_HARDWARE is set.
# shellcheck disable=SC2034,SC2154 # FIT_FLAGS is for fit_helpers.bash, and bats's `run` sets output
FIT_FLAGS="--device cuda"
load ../cli/fit_helpers

SHIM=$(dirname "$TRAINER")/tests/gpu

setup() {
    common_setup
    on_shim || return 0
    [[ -e $SHIM/trainer-cuda.so ]] || skip "the CUDA toolkit was not found"
    mkdir modules
    ln -s "$SHIM/trainer-cuda.so" "$(dirname "$TRAINER")/trainer-mpi.so" modules
    export TRAINER_MODULES=$PWD/modules
}

on_shim() {
    [[ -z ${TRAINER_TEST_HARDWARE:-} ]]
}

needs_shim() {
    on_shim || skip "only the shim can show this"
}

has_bf16() {
    trainer devices --json | jq --exit-status '.devices[1].compute_capability | tonumber >= 8' >/dev/null
}

write_picture_job() {
    cat >model.yaml <<YAML
data:
  train: {picture: $ROOT/data/samples/discs.h5:/pictures, area: $ROOT/data/samples/disc_areas.npy}
  validation: 8
  input: picture
  target: area
  columns: {picture: {type: array, divide: 255}}
model:
  - random_flip
  - random_translation: 0.1
  - conv2d: {filters: 4, kernel_size: 4, strides: 2, activation: tanh}
  - max_pool2d: 2
  - flatten
  - dense: 1
training: {optimizer: {sgd: 0.01}, batch_size: 8, max_steps: 10}
YAML
}

# refused PART: fit ends with exit 6 before it has started a run, and devices gives the same reason.
refused() {
    fit_exits 6
    stderr_has "$1"
    stderr_has "or use --device cpu"
    [[ ! -e out/0001 ]] || fail "a run was started"
    succeeds devices
    stdout_has "cannot be used"
    succeeds devices --json
    json_holds "[.devices[].name] == [\"cpu\"] and any(.unusable[]; contains(\"$1\"))"
}

# metrics_match FILE TOLERANCE: the JSON on stdout has the metrics of that file, give or take this share of 1 + each.
metrics_match() {
    json_holds "$(jq .metrics "$1") as \$expected | (.metrics | keys) == (\$expected | keys)
                and (.metrics | to_entries | all((.value - \$expected[.key] | fabs) <= $2 * (1 + (.value | fabs))))"
}

# trains_as_on_the_cpu TOLERANCE FLAG...: in fp32, into cpu/ and out/.
trains_as_on_the_cpu() {
    fits "${@:2}" --device cpu --output cpu
    fits "${@:2}" --set precision=fp32 --json
    json_holds '.device == "cuda:0"'
    metrics_match cpu/latest/summary.json "$1"
}

# scores_as_on_the_cpu MODEL FLAG...
scores_as_on_the_cpu() {
    trainer eval "$@" --device cpu --threads 1 --json --quiet >scores.json
    succeeds eval "$@" --device cuda --set precision=fp32 --json
    metrics_match scores.json 1e-4
}
