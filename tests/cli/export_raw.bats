#!/usr/bin/env bats
# trainer export --raw as a command. make test-interop runs its graphs against predict.
load helpers

fit_with() {
    printf 'data: {train: table.csv, target: y, %s}\nmodel: %s\ntraining: {max_steps: 1%s}\n' \
        "$1" "${2:-[dense: auto]}" "${3:-}" >model.yaml
    trainer fit --threads 1 --quiet --restart 2>/dev/null
}

setup() {
    common_setup
    awk 'BEGIN {
        print "a,b,colour,code,day,words,y"
        for (i = 1; i <= 60; i++)
            printf "%d,%d,c%d,%s,2024-%02d-%02d,w%d w%d,%d\n", i % 7, i % 5, i % 3, (i % 2 ? "7" : "007"), i % 12 + 1, i % 28 + 1, i % 4, i % 3, i % 9
    }' >table.csv
}

@test "each column is one input, of doubles if anything reads it as a number" {
    fit_with 'input: [colour, key, a, day, ratio, code], columns: {code: category, ratio: {formula: a / b},
        key: {type: category, from: a, encode: target, pairs: true}, colour: {type: category, encode: target, pairs: true}}' \
        '[dense: auto]' ', folds: 3'
    succeeds export --raw -o raw.onnx --json
    json_holds '[.inputs[] | "\(.name) \(.type)"] == ["colour string", "a float64", "day string", "b float64", "code string"]'
    json_holds '.opset == 20 and all(.inputs[]; .shape == ["batch", 1])'
    local outputs
    outputs=$(jq -c .outputs <<<"$output")
    grep -q ai.onnx.ml raw.onnx
    succeeds export --raw -o again.onnx
    cmp raw.onnx again.onnx

    succeeds export -o plain.onnx --json
    json_holds ".opset == 17 and .outputs == $outputs"
    run -1 grep -q ai.onnx.ml plain.onnx
}

@test "all that cannot go in is named at once, and nothing is written" {
    fit_with 'input: {table: [a, b, day, code, key, late], words: words}, columns: {a: {type: number, fill: previous},
        b: {type: number, fill: previous}, day: {type: datetime, timezone: UTC}, code: number, words: text,
        key: {type: category, from: code}, late: {type: datetime, from: day, format: "%F"}}' \
        '[embedding: {from: words, units: 2}, global_average_pool: {name: pooled}, concatenate: {from: [pooled, table]}, dense: auto]'
    exits 2 export --raw -o raw.onnx --json
    json_holds '[.obstacles[].column] == ["a", "b", "day", "key", "late", "words"]'
    exits 2 export --raw -o raw.onnx
    stderr_has "column 'a' has 'fill: previous', which needs other rows (likewise 'b'); column 'day' has a time zone"
    stderr_has "column 'key' has classes that spell one number in two ways"
    stderr_has "column 'late' has a format with more than"
    stderr_has "column 'words' has the type text"
    [[ ! -e raw.onnx ]]
}

@test "a window is refused" {
    fit_with 'input: [a], window: {length: 3}' '[flatten, dense: auto]'
    exits 2 export --raw -o raw.onnx
    stderr_has "data.window makes one example of many rows"
}

@test "a model file of an earlier release exports too" {
    succeeds export "$ROOT/tests/fixtures/format-2/models/indices.h5" --raw -o raw.onnx --json
    json_holds '.inputs | length > 0'
}
