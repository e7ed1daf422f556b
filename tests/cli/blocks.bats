#!/usr/bin/env bats
# Blocks and shared weights through the commands that name their layers.
# shellcheck disable=SC2154 # the helpers set status and output
load fit_helpers

setup() {
    common_setup
    write_table table.csv
    cat >model.yaml <<'YAML'
data: {train: table.csv, validation: 0.2, input: [a, b], target: class}
model:
  - block:
      name: stage
      repeat: 2
      residual: true
      activation: relu
      layers: [dense: {name: wide, units: 4}, batch_norm: {name: norm}, dropout: {name: drop, rate: 0.1}]
  - dense: {name: out, units: auto}
training: {optimizer: {adam: 0.03}, epochs: 3}
YAML
}

@test "--set reaches every repeat, and the summary names each" {
    succeeds check --json --set model.wide.units=5 --set model.stage.repeat=3
    json_holds '[.layers[] | select(.kind == "dense") | [.name, .shape[0]]]
                == [["stage.1.wide", 5], ["stage.2.wide", 5], ["stage.3.wide", 5], ["out", 1]]'
    json_holds '.parameters == (15 + 15) + 2 * 30 + 3 * 20 + 6'
}

@test "a longer block starts from a shorter one, and a run's config repeats it" {
    fits
    fits out/latest/config.yaml --output again
    cmp out/model.h5 again/model.h5
    fits --output longer --set model.stage.repeat=3 --set 'training.init={path: out/model.h5, partial: true}'
    stderr_has "took 16 of 22 weights"
    stderr_has "starting anew: stage.3.wide/kernel"
}

@test "quantize folds within each repeat, and keep_float takes one" {
    fits
    succeeds quantize out -o small.h5 --threads 1 --json --metric loss --tolerance 'absolute: 1' \
        --set 'quantize.keep_float=[stage.2]'
    json_holds '[.layers[] | select(.name | startswith("stage.")) | .fate]
                == ["int8", "int8", "folded", "dropped", "unchanged", "float", "float", "unchanged"]'
    succeeds export small.h5 -o small.onnx
}

@test "the summary says whose weights a layer uses, and counts them once" {
    local model='model=[block: {name: a, layers: [dense: 2]}, block: {shares: a, layers: [dense: 2]}, dense: 1]'
    succeeds check --json --set "$model"
    json_holds '[.layers[].shares] == [null, null, "a", "dense_1", null] and .parameters == 6 + 3'
    succeeds check --set "$model"
    stdout_has "shares dense_1"
    fits --set "$model"
    succeeds quantize out -o small.h5 --threads 1 --json --metric loss --tolerance 'absolute: 1' \
        --set 'quantize.keep_float=[dense_2]'
    json_holds '[.layers[].fate] == ["unchanged", "float", "unchanged", "unchanged", "int8"]'
}
