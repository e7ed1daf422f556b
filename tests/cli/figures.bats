#!/usr/bin/env bats
# Figures are of the data as written, and a figure or an answer that cannot be trusted comes with a warning.
# shellcheck disable=SC2154 # status, output and stderr come from bats
load fit_helpers

# fit_copier METRICS: a model whose encoded answer is its encoded input, on the x and y of train.csv.
fit_copier() {
    cat >model.yaml <<YAML
data: {train: train.csv, input: x, target: y}
model: [dense: {units: 1, kernel_initializer: ones}]
training: {optimizer: {sgd: 0}, epochs: 1, metrics: [$1]}
YAML
    fits
}

# offers FILE ROWS PRICE: prices from 10 to 50, as the awk expression PRICE of p writes them.
offers() {
    awk -v rows="$2" 'BEGIN {
        print "price,shop,y"
        for (i = 1; i <= rows; i++) { p = 10 + i * 37 % 41; print '"$3"' "," (i % 2 ? "north" : "south") "," 2 * p }
    }' >"$1"
}

fit_offers() {
    offers train.csv 200 p
    echo '{data: {train: train.csv, target: y}, model: [dense: auto], training: {epochs: 1}}' >model.yaml
    fits
}

@test "errors are measured from the targets as written, not as a float holds them" {
    printf 'x,y\n-1,-4e9\n1,4e9\n' >train.csv
    fit_copier 'mae, rmse'
    printf 'x,y\n-1,-3999999997\n1,4000000004\n' >new.csv
    succeeds eval out --data new.csv --json
    json_holds '.metrics.mae == 3.5 and (.metrics.rmse - (12.5 | sqrt) | fabs) < 1e-9'
}

@test "so are those of a window's steps ahead, in each column" {
    awk 'BEGIN { print "a,b"; for (i = 0; i < 30; i++) printf "%.0f,%.0f\n", 4e9 + i, 8e9 + 2 * i }' >train.csv
    cat >model.yaml <<'YAML'
data:
  {train: train.csv, input: a, target: [a, b], window: {length: 2, horizon: 3},
   columns: {a: {type: number, scale: none}, b: {type: number, scale: none}}}
model: [flatten, dense: {units: 6, kernel_initializer: zeros}, reshape: [3, 2]]
training: {optimizer: {sgd: 0}, epochs: 1, metrics: [mae], loss: mae}
YAML
    fits
    succeeds eval out --data train.csv --json
    json_holds '.metrics.mae == 6000000023.25' # the targets' mean: their rows average 15.5
}

@test "mape is a percentage of the true value, however small" {
    printf 'x,y\n-1,1e-9\n1,3e-9\n' >train.csv
    fit_copier mape
    printf 'x,y\n-1,2e-9\n1,2e-9\n' >new.csv
    succeeds eval out --data new.csv --json
    json_holds '(.metrics.mape - 50 | fabs) < 1e-4'
}

@test "an answer or a score that is not finite is never quiet" {
    printf 'x,y\n-1,1\n1,100\n' >train.csv
    echo 'data: {columns: {y: {type: number, scale: log1p}}}' >log.yaml
    fit_copier mae
    fits model.yaml log.yaml
    printf 'x,y\n0.5,1\n1e30,1\n' >new.csv
    succeeds predict out new.csv -o answers.csv --json
    json_holds '.rows == 2 and .unusable == 1'
    stderr_has "1 row without a prediction, from row 2 on: the model gave NaN or infinity"
    [[ $(grep -ci 'inf\|nan' answers.csv) == 0 ]]
    succeeds eval out --data new.csv
    stderr_has "mae is infinite"
}

@test "predict warns of another unit, and of a wild value, but not of usual data or a modest trend" {
    fit_offers
    for usual in p 'p + 30' '(i == 7 ? 200 : p)'; do
        offers new.csv 100 "$usual"
        succeeds predict out new.csv --strict
    done
    for odd in 'p * 100' 'p / 100' 'p + 273' '(i == 7 ? 999999 : p)'; do
        offers new.csv 100 "$odd"
        exits 2 predict out new.csv --strict
        stderr_has "far outside the 10 to 50 that training saw"
    done
}

@test "predict warns of a column that has gone empty, but not of a few gaps" {
    fit_offers
    offers new.csv 100 '(i % 20 ? p : "")'
    succeeds predict out new.csv --strict
    offers new.csv 100 '(i % 2 ? p : "")'
    exits 2 predict out new.csv --strict
    stderr_has "column 'price' is empty in 50% of the rows, but had no gaps in training"
    printf 'price,shop\n20,\n' >new.csv
    exits 2 predict out new.csv --strict
    stderr_has "column 'shop' is empty in 100% of the rows"
}

@test "in text, NA is a word and no gap" {
    { echo note,y && printf 'NA is sodium,%s\nK is potassium,0\n' {1..30}; } >t.csv
    echo '{data: {train: t.csv, target: y, columns: {note: text}}, training: {epochs: 1},
           model: [embedding: 2, global_average_pool, dense: auto]}' >model.yaml
    succeeds fit --output out
    printf 'note\nNA\nNA\nNA\n' >new.csv
    succeeds predict out new.csv
    [[ $stderr != *empty* ]] || fail "the model reads it"
}

@test "predict fails, and writes nothing, when no row can be answered; no rows at all are fine" {
    fit_offers
    offers new.csv 20 '"ask"'
    exits 3 predict out new.csv -o answers.csv
    stderr_has "no row could be answered"
    [[ ! -e answers.csv ]]
    echo price,shop >new.csv
    succeeds predict out new.csv
}

# retrains CODE FIRST LAST FLAG...: fits on those rows of history.csv, gated on the published model, with --strict.
retrains() {
    sed -n "1p; $(($2 + 1)),$(($3 + 1))p" history.csv >table.csv
    fit_exits "$1" --strict --set 'expect=[val_loss <= 100 * published]' "${@:4}"
}

@test "a comparison with the published model says when that trained on the rows" {
    write_classifier
    write_table history.csv 900
    head -n 801 history.csv >table.csv
    fits
    retrains 0 1 800 --seed 1
    retrains 2 21 820
    stderr_has "out/model.h5 was trained on about"
    retrains 2 1 800 --set data.split_seed=5
    retrains 0 1 900 # rows were only added
}

@test "with a split_key, a rolling export keeps its held-out rows" {
    write_classifier
    write_table history.csv 900
    head -n 801 history.csv >table.csv
    fits --set data.split_key=id
    retrains 0 101 900 --set data.split_key=id
    succeeds eval out --baseline out/0001 --data table.csv
    stderr_has "was trained on about"
}
