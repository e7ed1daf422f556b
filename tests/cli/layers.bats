#!/usr/bin/env bats
# The layers that scale, resize, merge and filter: against Keras from the same weights, and as users get them wrong.
# shellcheck disable=SC2154 # bats's `run` sets status, output and stderr
load fit_helpers

PEERS=$ROOT/tests/fixtures/layers
COMPARE=$(dirname "$TRAINER")/tests/fixtures/compare_weights

# The fixture's own gate checks the outputs.
ends_as_in_keras() {
    fits "$PEERS/$1/model.yaml" "${@:2}"
    "$COMPARE" "$PEERS/$1/start.h5" "$PEERS/$1/end.h5" out/model.h5
}

@test "image layers train and answer as Keras's do" {
    ends_as_in_keras images
}

@test "sequence layers and merges train and answer as Keras's do" {
    ends_as_in_keras sequences
}

write_shade_job() {
    printf '%s\n' shade,standard 10,-1 10,-1 30,1 30,1 >table.csv
    cat >model.yaml <<'YAML'
data:
  train: table.csv
  validation: table.csv
  input: shade
  target: standard
  columns: {shade: {type: number, scale: none}, standard: {type: number, scale: none}}
model: [rescaling: {scale: 3, offset: 7}, normalization, dense: {units: 1, kernel_initializer: ones}]
training: {optimizer: {sgd: 1e-9}, epochs: 1}
expect: [val_loss <= 1e-10]
YAML
}

@test "normalization measures its input after a rescaling" {
    write_shade_job
    fits
}

# refuses FIXTURE LAYERS PART
refuses() {
    exits 2 check "$PEERS/$1/model.yaml" --set "model=[$2]"
    stderr_has "$3"
}

@test "sizes that cannot work are refused" {
    refuses images 'cropping2d: 4' "would leave nothing of [8, 7, 3]"
    refuses images 'zero_padding2d: [1, 2, 3]' "one, two or four numbers"
    refuses images 'up_sampling1d' "needs [steps, channels]"
    refuses images 'repeat_vector: 2' "needs [features]"
    refuses images 'group_norm' "32 groups, which must divide its 3 channels"
    refuses images 'rescaling: [1, 2]' "one for each of its 3 channels"
    refuses images 'normalization: {mean: 1}' "for 'variance'"
    refuses images 'dense: 3, normalization' "give its 'mean' and 'variance'"
    refuses images 'time_distributed: [normalization]' "give its 'mean' and 'variance'"
    refuses images 'dense: {name: a, units: 2}, add: [a, x]' "cannot merge 'a', which is [8, 7, 2]"
    refuses images 'random_crop: 9' "is larger than its input"
    refuses images 'random_rotation: [0.2, 0.1]' "the lesser first"
    refuses images 'random_brightness: 0.2' "needs 'value_range"
    refuses sequences 'dot: {from: [x, x], axes: [1, 2]}' "they have 6 and 3"
    refuses sequences 'subtract: [x, x, x]' "takes two inputs"
    refuses sequences 'simple_rnn: {units: 2, activation: mish}' "cannot use mish inside its cell"
}

@test "layers that cannot follow true lengths refuse them" {
    printf '%s\n' text,label 'a b c,yes' b,no >table.csv
    echo 'data: {train: table.csv, input: text, target: label, columns: {text: text}}' >model.yaml
    local layer
    for layer in zero_padding1d 'cropping1d: 1' up_sampling1d 'conv1d_transpose: {filters: 2, kernel_size: 2}' \
        'group_norm: 1' 'dot: [e, e]'; do
        exits 2 check --set "model=[embedding: {name: e, units: 2}, $layer, global_max_pool, dense: auto]"
        [[ $stderr =~ varies|differ ]] || fail "$layer is not refused for its lengths"
    done
}
