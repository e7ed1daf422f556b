#!/usr/bin/env bats
# trainer explain, and predict --explain.
# shellcheck disable=SC2154 # bats's `run` sets status, output and stderr
load fit_helpers

# reasons_add_up COLUMN: in every row of the last output.
reasons_add_up() {
    awk -F, -v name="$1" 'NR == 1 { for (i = 1; i <= NF; i++) { why[i] = $i ~ /^why\./; if ($i == name) at = i }; next }
        { sum = 0; for (i = 1; i <= NF; i++) sum += why[i] * $i; if ((sum - $at) ^ 2 > 1e-8) exit 1; rows++ }
        END { if (!rows || !at) exit 1 }' <<<"$output" || fail "the reasons do not add up to $1"
}

@test "columns are ranked by the user's own names, out of fold" {
    write_folded_job
    fits --set 'data.columns.twice={type: number, formula: junk * 2}' --set 'data.input=[junk, twice, a, shop]'
    succeeds explain out --metric rmse --json
    json_holds '(.importance | keys_unsorted) == ["a", "shop", "junk"] and .rows == 600'
    json_holds '.importance.a > 2.5 and .importance.shop > 2 and (.importance.junk | fabs) < 0.1'
    json_holds '.effects.a | (.[-1].answer - .[0].answer) / (.[-1].value - .[0].value) | . > 9 and . < 11'
    exits 2 explain out --metric rmsd
    stderr_has "--metric names 'rmsd'"
}

@test "a linear model's reasons are its terms" {
    write_classifier
    fits --set data.target=amount --set 'model=[dense: auto]' --set training.epochs=100 --set training.schedule=cosine
    printf 'a,b,colour\n9,2,red\n' >one.csv
    succeeds predict out one.csv --explain
    reasons_add_up amount
    # amount = 100 + 3a - 2b, where a averages 5 and b 4.4
    tail -n 1 <<<"$output" | awk -F, '{ exit !(($2 - 106.2) ^ 2 < 0.5 && ($3 - 12) ^ 2 < 0.5 && ($4 - 4.8) ^ 2 < 0.5 && $5 ^ 2 < 0.01) }'
}

@test "the reasons of members add up, whatever the other rows, and survive quantizing" {
    write_folded_job sold
    fits
    head -n 100 shops.csv >some.csv
    succeeds predict out some.csv --explain --keep shop
    reasons_add_up sold.yes
    local last=${output##*$'\n'}
    sed -n '1p;100p' shops.csv >one.csv
    succeeds predict out one.csv --explain --keep shop
    [[ $(cut -d, -f5- <<<"${output##*$'\n'}") == "$(cut -d, -f5- <<<"$last")" ]]
    succeeds quantize out --tolerance 'absolute: 1' -o small.h5
    succeeds predict small.h5 one.csv --explain --strict
    reasons_add_up sold.yes
    succeeds predict out one.csv --explain -o why.h5
    h5ls why.h5 | grep -q why.shop
}

@test "a model from before there were backgrounds is explained against the rows given" {
    cp -a "$ROOT/tests/fixtures/format-1/." .
    succeeds predict models/int8.h5 table.csv --explain
    stderr_has "holds no sample of its training data"
    stdout_has why.base
}

@test "text and windows are explained by column too" {
    write_shops shops.csv 300
    cat >model.yaml <<'YAML'
data: {train: shops.csv, validation: 0.2, input: {words: sold, x: junk}, target: y, columns: {sold: text}}
model: [embedding: {from: words, units: 2}, global_max_pool: {name: pooled}, concatenate: {from: [pooled, x]}, dense: auto]
training: {optimizer: {adam: 0.05}}
YAML
    fits
    succeeds explain out --json
    json_holds '.importance.sold > 0.5 and .importance.junk < 0.05'
    cat >model.yaml <<'YAML'
data: {train: shops.csv, validation: 0.2, input: [junk, a], target: y, window: {length: 3, horizon: 0}}
model: [flatten, dense: auto]
training: {optimizer: {adam: 0.05}}
YAML
    fits
    succeeds explain out --json
    json_holds '.importance.a > 0.5 and .importance.junk < 0.1'
    succeeds predict out shops.csv --explain
    reasons_add_up y
}

@test "the report shows what the model relies on, and names stay text" {
    write_folded_job sold
    sed -i '1s/^a,/<b>,/' shops.csv
    fits --set "data.input=['<b>', junk, shop]" --set training.epochs=30
    for part in 'What the model relies on' '<h2>Effects' '<h3>Calibration' '<bdi>&lt;b&gt;</bdi>'; do
        grep -qF "$part" out/latest/report.html
    done
}

@test "what has no single answer is refused by name" {
    write_folded_job '[y, chance]'
    fits
    exits 2 predict out shops.csv --explain
    stderr_has "one class, or one number"
    succeeds explain out
}
