#!/usr/bin/env bats
# Robust scaling, target statistics, the trend of a date and the embedding of numbers.
# shellcheck disable=SC2154 # bats's `run` sets status, output and stderr
load fit_helpers

@test "robust scaling goes by the quartiles, squeezes outliers, and flags gaps" {
    printf 'x,y\n1,0\n2,0\n3,1\n4,1\n1000000,1\n,0\n' >t.csv
    echo 'data: {train: t.csv, target: y, inferred: {number: {scale: robust, fill: median, flag_gaps: true}}}' >model.yaml
    succeeds preview
    [[ $(column x <<<"$output" | xargs printf '%.4f ') == "-0.9487 -0.4932 0.0000 0.4932 3.0000 0.0000 " ]]
    [[ $(column x.missing <<<"$output" | xargs) == "0 0 0 0 0 1" ]]
}

@test "a training row's statistics do not depend on its own target, and no row's on a held-out one" {
    write_shops shops.csv 300
    cat >model.yaml <<'YAML'
data: {train: shops.csv, validation: 50, split: ordered, input: shop, target: coin, columns: {shop: {type: category, encode: target}}}
YAML
    trainer preview --rows all | column 'shop.mean(coin)' >before
    trainer preview --rows all --split validation | column 'shop.mean(coin)' >>before
    sed -i '252,$s/heads/tails/' shops.csv
    trainer preview --rows all | column 'shop.mean(coin)' >after
    trainer preview --rows all --split validation | column 'shop.mean(coin)' >>after
    cmp before after

    # Rows that are alone in their class would otherwise show their target.
    awk 'BEGIN { print "shop,coin"; for (i = 0; i < 300; i++) print "s" i "," (i % 3 ? "heads" : "tails") }' >shops.csv
    [[ $(trainer preview --rows all | column 'shop.mean(coin)' | sort -u) == 0 ]]
}

@test "pairs learn what neither column tells alone" {
    awk 'BEGIN { print "u,v,y"; for (i = 0; i < 4000; i++) print "u" i % 20 ",v" int(i / 20) % 20 "," (i % 20 + int(i / 20)) % 2 }' >t.csv
    cat >model.yaml <<'YAML'
data: {train: t.csv, validation: 0.2, target: y, inferred: {category: {encode: target, pairs: true}}}
model: [dense: auto]
training: {optimizer: {adam: 0.05}, epochs: 2, batch_size: 64}
YAML
    fits --json
    json_holds '.metrics.val_rmse < 0.15'
    printf 'u,v\nu3,v4\nu3,v5\nnew,v5\n' >new.csv
    succeeds predict out new.csv
    column y <<<"$output" | xargs | awk '{ exit !($1 > 0.8 && $2 < 0.2 && $3 > 0.3 && $3 < 0.7) }'
}

@test "a date's time rises over the training rows, and stays level beyond them" {
    printf 'day,y\n2020-01-01,1\n2020-01-02,2\n2020-01-05,3\n' >t.csv
    printf 'day,y\n2030-01-01,1\n' >later.csv
    echo 'data: {train: t.csv, test: later.csv, target: y, columns: {day: {type: datetime, parts: [time]}}}' >model.yaml
    [[ $(trainer preview | column day.time | xargs) == "-2 -1 2" ]]
    [[ $(trainer preview --split test | column day.time) == 2 ]]
}

@test "number_embedding lets one linear layer follow a curve, and passes classes on" {
    awk 'BEGIN { print "x,kind,y"; for (i = 0; i < 600; i++) print i / 100 ",k" i % 2 "," sin(i / 50) + i % 2 }' >t.csv
    cat >model.yaml <<'YAML'
data: {train: t.csv, validation: 0.2, target: y}
model: [number_embedding: {units: 3, bins: 32}, dense: auto]
training: {optimizer: {adam: 0.03}, schedule: cosine, epochs: 30}
YAML
    fits --json
    json_holds '.metrics.val_rmse < 0.06'
    succeeds check --json
    json_holds '.layers[] | select(.kind == "number_embedding") | .shape == [6]' # two kinds, and any other
}

@test "their limits are refused by name" {
    write_folded_job
    fit_exits 2 --set data.columns.shop.encode=one_hot --set data.columns.shop.pairs=true
    stderr_has "'pairs' needs 'encode: target'"
    fit_exits 2 --set data.target=junk --set 'data.input=[shop]' --set data.columns.junk=category --set training.folds=1
    stderr_has "at most 32 target classes"
    fit_exits 2 --set 'model=[dense: 3, number_embedding, dense: auto]'
    stderr_has "must read an input directly"
}

@test "target statistics count a row by its weight" {
    write_folded_job
    awk -F, -v OFS=, 'NR == 1 { print $0, "w"; next } { print $0, 0.5; $4 = 100 * $7; print $0, 0 }' shops.csv >weighted.csv
    fits --set data.train=weighted.csv --set data.weight=w --set training.epochs=20 --json
    json_holds '.metrics.val_rmse < 2'
    exits 3 eval out --data shops.csv
    stderr_has "--set data.weight="
}
