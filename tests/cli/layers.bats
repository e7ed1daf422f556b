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

# trains_alike CONFIG LAYERS ONE OTHER: the loss is the same whichever of the two layers comes last.
trains_alike() {
    fits "$1" --restart --json --set "model=[$2, $3]"
    local loss
    loss=$(jq .metrics.loss <<<"$output")
    fits "$1" --restart --json --set "model=[$2, $4]"
    json_holds ".metrics.loss == $loss"
}

@test "image layers train and answer as Keras's do" {
    ends_as_in_keras images
}

@test "sequence layers and merges train and answer as Keras's do" {
    ends_as_in_keras sequences
}

@test "masks, states and attention train and answer as Keras's do" {
    ends_as_in_keras masks
}

@test "rectifiers, slices and reductions train and answer as Keras's do" {
    ends_as_in_keras parts
}

@test "masks and states that cannot work are refused" {
    refuses images 'masking' "needs [steps, features]"
    refuses masks 'masking: {name: m}, concatenate: {from: [m, m], axis: 1}' "the mask of its input 1 does not fit"
    refuses masks 'masking: {name: m}, attention: {from: [x, m], causal: true}' "the same mask on all its inputs"
    refuses masks 'gru: {name: g, units: 2}, lstm: {from: [x, g], units: 2}' "a recurrent layer like itself, or 2 of [2]"
    refuses masks 'gru: 2, final_state: memory' "only an lstm has one"
    refuses masks 'gru: 2, dense: 2, final_state' "must read an lstm"
    refuses masks 'gru: {units: 2, merge_mode: sum}' "nothing to merge"
    refuses masks 'lstm: {units: 2, reset_after: false}' "has no reset gate"
    refuses masks 'slice: 3' "would leave nothing of [6, 3]"
    refuses masks 'reduce: {reduction: max, axes: 3}' "needs an axis from 1 to 2"
}

@test "a layer that is an activation ends a model as that activation does" {
    printf '%s\n' x,y 1,0 2,1 3,0 4,1 5,1 >table.csv
    echo '{data: {train: table.csv, input: x, target: y}, training: {epochs: 2}}' >model.yaml
    trains_alike model.yaml 'dense: auto' 'activation: softmax' softmax
    printf '%s\n' x,y 1,10.5 2,30.5 3,20.5 4,70.5 >table.csv
    trains_alike model.yaml 'dense: auto' 'activation: relu' relu
    trains_alike model.yaml 'dense: auto' 'activation: elu' elu
    echo "{data: {train: $PEERS/masks/data.h5, input: x, target: y}, training: {epochs: 1, loss: mse}}" >model.yaml
    trains_alike model.yaml 'masking: {mask_value: -1}, dense: 2' 'activation: softmax' softmax
}

# factors_after OPTIONS: those of a column_scale, after five steps in which its column gives no gradient.
factors_after() {
    printf '%s\n' x,y 0,1.5 0,2.5 >table.csv
    cat >model.yaml <<YAML
data: {train: table.csv, input: x, target: y}
model: [column_scale: {name: columns, $1}, dense: 1]
training: {epochs: 5, optimizer: {adamw: {learning_rate: 0.125, weight_decay: 1}}}
YAML
    fits model.yaml --restart
    h5dump -y -A 0 -d /weights/columns/factors out/model.h5 | sed -n '/DATA {/,/}/p' | tr -d ' \n'
}

@test "column_scale's factors fall by its sparsity as far as 0, and not by the weight decay" {
    [[ $(factors_after 'sparsity: 0') == 'DATA{1}' ]]
    [[ $(factors_after 'sparsity: 0.5') == 'DATA{0.6875}' ]]
    [[ $(factors_after 'sparsity: 0.5, learning_rate_factor: 4') == 'DATA{0}' ]]
    refuses images column_scale "needs one row of columns"
    refuses images 'flatten, column_scale: {name: a}, column_scale: {shares: a, sparsity: 0.1}' "set it there alone"
}

# edges_of MODEL COLUMNS: the bins that the layer "amounts" ends with.
edges_of() {
    cat >model.yaml <<YAML
data: {train: table.csv, input: x, target: y, columns: {x: {type: array, shape: [3, 1]$2}, y: number}}
model: [$1, global_average_pool, dense: 1]
training: {epochs: 1}
YAML
    fits model.yaml --restart
    h5dump -y -d /weights/amounts/edges out/model.h5 | sed -n '/DATA {/,/}/p' | tr -d ' \n'
}

@test "number_embedding finds its bins within time_distributed too, and not in the padding" {
    local layer='number_embedding: {name: amounts, bins: 2}' expected
    printf '%s\n' x,n,y '5 6 7,3,1' '8 9 5,3,2' >table.csv
    expected=$(edges_of "$layer")
    [[ $expected == 'DATA{5,7,9}'* && $(edges_of "time_distributed: [$layer]") == "$expected" ]]
    printf '%s\n' x,n,y '5 6 7,3,1' '8 9 0,2,2' '5 0 0,1,3' >table.csv
    [[ $(edges_of "time_distributed: [$layer]" ', lengths: n') == "$expected" ]]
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
