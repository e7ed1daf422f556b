#!/usr/bin/env bats
# Row weights, calibration, and the losses for counts and quantiles. tests/interop checks them against scikit-learn.
# shellcheck disable=SC2154 # bats's `run` sets status, output and stderr
load fit_helpers

# write_constant LOSS: a model that can learn only one answer.
write_constant() {
    cat >model.yaml <<YAML
data: {train: t.csv, test: t.csv, input: x, target: y, columns: {x: {type: number, scale: none}}}
model: [dense: auto]
training: {loss: $1, optimizer: {adam: 0.05}, schedule: cosine, batch_size: 200, epochs: 400}
YAML
}

# answer_near COLUMN VALUE [TOLERANCE]
answer_near() {
    trainer predict out t.csv | column "$1" | awk -v wanted="$2" -v within="${3:-0.01}" '
        NR == 1 { print; near = ($1 - wanted) ^ 2 <= within ^ 2 } END { exit !near }'
}

@test "weights count in the loss and in the metrics, and are no input" {
    printf 'x,y,w\n0,0,3000\n0,8,1000\n0,100,0\n' >t.csv
    write_constant mse
    fits --set data.weight=w --set data.input=null --json
    answer_near y 2
    json_holds '(.metrics.test_mae - 3 | fabs) < 0.01 and (.trivial_baseline.test_mae.value - 3 | fabs) < 1e-4'
    succeeds inspect out --json
    json_holds '.columns.w.role == "key"'
    printf 'x\n0\n' >bare.csv
    succeeds predict out bare.csv
}

@test "a weight of 2 is a row that stands twice" {
    write_shops shops.csv 90
    awk -F, -v OFS=, '{ print $0, NR == 1 ? "w" : 1 + NR % 3 }' shops.csv >weighted.csv
    awk 'NR == 1 { print $0 ",w"; next } { for (i = 0; i <= NR % 3; i++) print $0 ",1" }' shops.csv >repeated.csv
    cat >model.yaml <<'YAML'
data: {train: weighted.csv, input: [a, junk], target: sold, weight: w}
model: [dense: auto]
training: {metrics: [accuracy, balanced_accuracy, f1, auc, average_precision, brier]}
YAML
    fits
    local repeated
    repeated=$(trainer eval out --data repeated.csv --json)
    succeeds eval out --data weighted.csv --json
    json_holds "$repeated as \$other | .metrics | length == 7 and (to_entries | all((.value - \$other.metrics[.key] | fabs) < 1e-6))"
}

@test "a weight that is missing or negative is a bad row" {
    write_constant mse
    printf 'x,y,w\n0,0,1\n0,8,-1\n' >t.csv
    fit_exits 3 --set data.weight=w
    stderr_has "t.csv:3: the weight 'w' must be a number from 0 up, and here it is -1"
    printf 'x,y,w\n0,0,0\n0,8,0\n' >t.csv
    fit_exits 3 --set data.weight=w
    stderr_has "is 0 in every row"
}

@test "the new metrics, by hand" {
    printf 'x,y\n-2,no\n-1,yes\n1,no\n2,yes\n3,yes\n' >t.csv
    write_constant binary_crossentropy
    fits --set 'training.metrics=[balanced_accuracy, average_precision]' --set 'data.columns.y={type: category, threshold: 0.55}' --json
    json_holds '(.metrics.test_average_precision - (1 + 1 + 3 / 4) / 3 | fabs) < 1e-9'
    json_holds '(.metrics.test_balanced_accuracy - (1 / 2 + 2 / 3) / 2 | fabs) < 1e-9'
    printf 'x,y\n0,no\n0,yes\n0,yes\n0,yes\n' >t.csv
    fits --set 'training.metrics=[brier]' --json
    json_holds '(.metrics.test_brier - 3 / 16 | fabs) < 1e-5'
}

@test "poisson and tweedie answer with the mean, however large" {
    printf 'x,y\n0,0\n0,0\n0,30000\n0,10000\n' >t.csv
    for loss in poisson '{tweedie: 1.7}'; do
        write_constant "$loss"
        fits
        answer_near y 10000 20
    done
    fit_exits 2 --set 'model=[dense: {units: 1, activation: softplus}]'
    stderr_has "remove that activation"
    echo 0,-1 >>t.csv
    fit_exits 3
    stderr_has "is for targets from 0 up, but 'y' reaches -1"
}

@test "quantiles are found, never cross, and have the median for their answer" {
    seq 200 | awk 'BEGIN { print "x,y" } { print "0," $1 }' >t.csv
    write_constant '{quantile: [0.1, 0.5, 0.9]}'
    fits --json
    json_holds '(.metrics.test_coverage - 0.8 | fabs) <= 0.011 and (.metrics.test_pinball - 43 / 3 | fabs) < 0.02'
    answer_near y.q10 20.5 0.6
    answer_near y 100.5 0.6
    answer_near y.q90 180.5 0.6
    printf 'x\n-1000\n1000\n' >far.csv
    succeeds predict out far.csv
    tail -n +2 <<<"$output" | awk -F, '!($2 < $3 && $3 < $4 && $1 == $3) { exit 1 }'
    fit_exits 2 --set 'training.loss={quantile: [0.9, 0.1]}'
    stderr_has "in rising order"
    fit_exits 2 --set training.loss=mse --set 'training.metrics=[coverage]'
    stderr_has "needs the quantile loss"
}

@test "calibration undoes what class weights do to the probabilities" {
    seq 400 | awk 'BEGIN { print "x,y" } { print "0," ($1 % 10 ? "no" : "yes") }' >t.csv
    for loss in binary_crossentropy categorical_crossentropy; do
        write_constant $loss
        local flags=(--set training.class_weight=balanced --set data.validation=t.csv --set training.deliver=last --set training.epochs=50)
        [[ $loss == binary* ]] || flags+=(--set 'model=[dense: {units: auto, activation: softmax}]')
        fits "${flags[@]}"
        answer_near y.yes 0.5 0.03
        fits "${flags[@]}" --set training.calibrate=true
        answer_near y.yes 0.1 0.006
    done
    fit_exits 2 --set training.calibrate=true --set training.loss=binary_crossentropy
    stderr_has "needs held-out rows"
}
