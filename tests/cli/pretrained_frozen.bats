#!/usr/bin/env bats
# A frozen backbone is computed once for each example, and training then gives what it would have anyway.
load helpers
load pretrained_helpers

KEPT="is frozen, so its features are computed once"

frozen() {
    echo "pretrained: {model: fixtures/$1, trainable: false${2:+, $2}}"
}

# fits_from_features: and `eval`, which runs the whole model, agrees.
fits_from_features() {
    succeeds fit model.yaml --json --restart
    stderr_has "$KEPT"
    local loss
    loss=$(figure test_loss)
    succeeds eval model.yaml --json
    figure_is loss "$loss"
}

@test "training from kept features equals training through the backbone" {
    write_job photo "$(frozen resnet)"
    succeeds fit model.yaml --json
    stderr_has "$KEPT: 576 bytes in memory"
    loss=$(figure loss) test_loss=$(figure test_loss)
    write_job photo "random_brightness: 1e-9, $(frozen resnet)"
    succeeds fit model.yaml --json
    stderr_lacks "$KEPT"
    figure_is loss "$loss"
    figure_is test_loss "$test_loss"
}

@test "another output keeps its mask of steps" {
    write_job photo "$(frozen resnet)"
    sed -i '1s/$/,ids,y/; 2,$s/$/,1 2 0,3 1 9/' table.csv
    cat >model.yaml <<YAML
data:
  {train: table.csv, test: 2, input: {photo: photo, ids: ids}, target: {label: label, y: y},
   columns: {ids: {type: array, shape: [3]}, y: {type: array, shape: [3, 1]}}}
model:
  - $(frozen resnet 'from: photo')
  - dense: {name: label, units: auto, activation: softmax}
  - embedding: {from: ids, units: 2, vocabulary_size: 3, mask_zero: true}
  - dense: {name: y, units: 1}
training: {epochs: 1}
threads: 1
YAML
    fits_from_features
}

@test "texts are kept pooled, or token by token" {
    write_job text "$(frozen minilm), dropout: 0.1"
    fits_from_features
    write_job text "$(frozen distilbert 'output: sequence'), gru: 3"
    fits_from_features
}

@test "frames are kept, and the layers after the backbone still train on each" {
    write_job clip "time_distributed: [$(frozen vit), dense: 4], lstm: 3"
    fits_from_features
    write_job clip "time_distributed: [resizing: 20, $(frozen resnet 'output: sequence')], global_max_pool"
    fits_from_features
}

@test "each input may have a backbone of its own, beside inputs that have none" {
    write_job "{t: text, n: number, p: photo}" "$(frozen bert 'name: a, from: t'), $(frozen dinov2 'name: b, from: p'),
        concatenate: [a, b, n]"
    fits_from_features
    stderr_lacks warning
    succeeds fit model.yaml --set training.folds=2 --set data.validation=0 --json
    loss=$(figure test_loss)
    succeeds eval model.yaml --json
    figure_is loss "$loss"
}

@test "nothing is kept if the backbone trains, follows a trained layer or shares its input" {
    write_job photo "pretrained: fixtures/resnet"
    succeeds fit model.yaml
    stderr_lacks "$KEPT"
    write_job photo "conv2d: {filters: 3, kernel_size: 1}, $(frozen resnet)" "photo: image"
    succeeds fit model.yaml
    stderr_lacks "$KEPT"
    write_job photo "$(frozen resnet 'name: a'), global_max_pool: {name: b, from: photo}, concatenate: [a, b]"
    succeeds fit model.yaml
    stderr_lacks "$KEPT"
    write_job clip "time_distributed: [random_flip, $(frozen resnet)], gru: 2"
    succeeds fit model.yaml
    stderr_lacks "$KEPT"
}

@test "features that memory_limit has no room for go to the cache folder, with the same result" {
    write_job text "$(frozen minilm 'output: sequence'), global_max_pool"
    awk 'BEGIN { print "text,label"; for (i = 0; i < 20000; i++) print (i % 7 ? "the cat sat and the dog sat. a cat" : "a") ",c" i % 3 }' >table.csv
    local options=(--set training.epochs=1 --set training.batch_size=256 --set data.shuffle_buffer=1MiB)
    succeeds fit model.yaml "${options[@]}" --output roomy
    stderr_has "in memory"
    succeeds fit model.yaml "${options[@]}" --output tight --set memory_limit=54MiB
    stderr_has "in tight/cache"
    cmp roomy/model.h5 tight/model.h5
    [[ -z $(ls -A tight/cache) ]]
}

@test "a resumed run computes the same features again" {
    write_job text "$(frozen minilm)"
    succeeds fit model.yaml --output whole
    succeeds fit model.yaml --output parts --set training.max_steps=4
    succeeds fit model.yaml --output parts --resume
    stderr_has "from step 4"
    cmp whole/model.h5 parts/model.h5
}
