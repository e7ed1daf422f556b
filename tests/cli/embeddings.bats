#!/usr/bin/env bats
# Several index columns under one embedding, on a synthetic table whose target is a shop's sign plus an item's.
load helpers

setup() {
    common_setup
    awk 'BEGIN { print "shop,item,y"
        for (i = 0; i < 192; i++) { s = i % 4; t = int(i / 4) % 4; print "s" s ",i" t "," 2 * (s % 2) + 2 * (t > 1) } }' >t.csv
    cat >model.yaml <<'YAML'
data:
  train: t.csv
  validation: 0.25
  target: y
  columns:
    shop: {type: category, encode: index}
    item: {type: category, encode: index}
model:
  - embedding: {name: table, units: 1}
  - flatten
  - dense: auto
training: {optimizer: {adam: {learning_rate: 0.05}}, epochs: 30, metrics: [r2]}
YAML
}

@test "each column has rows of its own, also in the stored model, its config and a run that starts from it" {
    succeeds fit --strict --quiet
    succeeds eval runs/model --data t.csv --expect 'r2 > 0.99'
    succeeds preview --rows 1
    stdout_has $'\n0,5,'
    succeeds check runs/model/0001/config.yaml --strict
    succeeds check --strict --set training.init=runs/model/model.h5
}

@test "a stated size keeps the rows shared, with a warning, as does a model that was trained so" {
    sed 's/units: 1/&, vocabulary_size: 5/' model.yaml >sized.yaml
    succeeds fit sized.yaml --quiet
    stderr_has "share their embedding's rows"
    succeeds check --set training.init=runs/sized/model.h5
    stderr_has "share their embedding's rows"
}

@test "so do weights that come with no preprocessing" {
    sed 's/units: 1/&, vocabulary_size: 5/' model.yaml >sized.yaml
    succeeds fit sized.yaml --quiet
    h5copy -i runs/sized/model.h5 -o bare.h5 -s /weights -d /weights
    succeeds check --set training.init=bare.h5
    stderr_has "share their embedding's rows"
}

@test "indices that no embedding reads start from 0" {
    sed -i '/embedding\|flatten/d' model.yaml
    succeeds preview --rows 1 --strict
    stdout_has $'\n0,0,'
}
