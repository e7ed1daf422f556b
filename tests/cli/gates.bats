#!/usr/bin/env bats
# What may be published: expect, comparison with the published model, `publish`, and --each.
load fit_helpers

@test "a run that misses a rule is kept but not published" {
    write_walker 10 1
    fits
    cp out/model.h5 published.h5
    fit_exits 4 --set training.epochs=2 --set 'expect=[val_loss <= 7, val_mae < 9]' --json
    json_holds '.status == "rejected" and .published == false and .model == "out/0002/best.h5"'
    json_holds '.expect | map([.value, .bound, .met]) == [[8, 7, false], [8, 9, true]]'
    stderr_has "expect not met: 'val_loss <= 7' (it is 8)"
    cmp published.h5 out/model.h5
}

@test "the published model is scored on this run's data, by this run's metrics" {
    write_walker 10 1
    echo 'expect: [val_mae <= published]' >>model.yaml
    fit_exits 2 --strict
    fits --json
    json_holds '.expect[0].bound == null and (.warnings | any(contains("nothing is published")))'
    printf 'x,y\n0,20\n' >validation.csv
    fit_exits 4 --set training.epochs=2 --json
    json_holds '.expect[0] | .value == 18 and .bound == 17'
    fits --set training.epochs=2 --set 'training.metrics=[mse]' --set 'expect=[val_mse < 1.25 * published]' --json
    json_holds '.expect[0] | .value == 324 and .bound == 1.25 * 289'
}

@test "losses are compared on one scale" {
    write_classifier
    local regression=(--set data.target=amount --set 'model.1={dense: 1}' --set training.loss=mse)
    fits "${regression[@]}"
    fits "${regression[@]}" --set 'data.columns.amount={type: number, scale: minmax}' --json \
        --set 'expect=[val_loss < 1000 * published, val_rmse < 1000 * published]'
    json_holds '.expect | (.[0].bound / .[0].value * 1000) / pow(.[1].bound / .[1].value; 2) - 1 | fabs < 1e-4'
}

@test "--baseline stands in for the published model" {
    write_walker 10 1
    fits --output champion --set training.epochs=5
    fit_exits 4 --baseline champion --set 'expect=[val_loss < published]' --json
    json_holds '.expect[0].bound == 5'
    fit_exits 3 --baseline absent.h5 --set 'expect=[val_loss < published]'
}

@test "a published model that cannot be scored fails the rule" {
    write_walker 10 1
    fits
    alter_weight out/model.h5 /weights/walker/bias
    fit_exits 4 --set 'expect=[val_loss <= 100 * published]'
    stderr_has "out/model.h5 cannot be scored"
    fits
    sed -i 's/x/z/' train.csv validation.csv
    sed -i 's/{x:/{z:/' model.yaml
    fit_exits 4 --set 'expect=[val_loss <= 100 * published]'
    stderr_has "out/model.h5 cannot be scored"
}

@test "a run killed just after publishing is not judged against itself" {
    write_walker 10 1
    fits
    local better=(--set training.epochs=4 --set 'expect=[val_loss < published]')
    signal_at_rename KILL summary.json:1 "${better[@]}"
    cmp out/model.h5 out/0002/best.h5
    fits "${better[@]}"
    fit_exits 4 "${better[@]}"
}

@test "a retrain warns of a column whose type has changed" {
    write_classifier
    fits
    sed -i 's/red/1/; s/green/2/; s/blue/3/' table.csv
    fit_exits 2 --strict
    stderr_has "column 'colour' is now read as number, but as category in the published model"
    latest_is 0001
}

@test "publish promotes and rolls back, and verifies first" {
    write_walker 10 1
    fits
    fits --set training.epochs=4 --no-publish --json
    json_holds '.status == "finished" and .published == false'
    cmp out/model.h5 out/0001/best.h5
    succeeds publish out/latest
    cmp out/model.h5 out/0002/best.h5
    succeeds publish out/0001 --json
    json_holds '.published and (.run | endswith("/out/0001"))'
    alter_weight out/0002/best.h5 /weights/walker/bias
    exits 3 publish out/0002
    fit_exits 4 --set training.epochs=1 --set 'expect=[val_loss < 0]'
    exits 2 publish out/0003 --strict
    stderr_has "has not passed 'expect'"
    exits 2 publish out
    exits 3 publish out/0009
    cmp out/model.h5 out/0001/best.h5
}

@test "--each runs every config, and fails if any does" {
    write_walker 10 1
    cat model.yaml - <<<'expect: [val_loss < 1]' >missed.yaml
    echo 'trainng: {}' >broken.yaml
    fit_exits 4 --each missed.yaml broken.yaml model.yaml --junit results.xml
    [[ $output =~ missed\ +rejected\ +4\ .*val_loss\ \<\ 1.*broken.yaml\ +failed\ +2\ .*model\ +finished\ +0 ]]
    [[ -f out/model/model.h5 && ! -e out/missed/model.h5 ]]
    grep -q 'tests="3" failures="1" errors="1"' results.xml
    grep -q '<failure type="rejected" message="expect not met: .val_loss &#60; 1' results.xml
    fits --each model.yaml model.yaml --json
    json_holds '.status == "finished" and (.runs | map(.run)) == ["out/model/0002", "out/model-2/0001"]'
}

@test "--junit makes its folder, and replaces nothing but XML" {
    write_walker 10 1
    cp model.yaml other.yaml
    fit_exits 2 --each --junit ./*.yaml
    stderr_has "--junit ./model.yaml is named like another kind of file"
    cmp model.yaml other.yaml
    fit_exits 2 --junit train.csv/reports/results.xml
    [[ ! -e out ]]
    fit_exits 4 --junit reports/new/results.xml --set 'expect=[val_loss < 0]'
    fits --junit reports/new/results.xml
    grep -q 'tests="1" failures="0" errors="0"' reports/new/results.xml
}

@test "a --junit file that cannot be written is found before training" {
    write_classifier
    mkdir results
    fit_exits 2 --junit results
    stderr_has "cannot write results: Is a directory"
    [[ ! -e out ]]
}

@test "the regression configs meet their gates" {
    fits --each "$ROOT"/configs/regression/*.yaml --strict --json
    json_holds '.runs | length >= 4 and all(.expect | length > 0)'
}

@test "a bound that its metric cannot reach is refused before training" {
    write_classifier
    exits 2 check --set 'expect=[val_accuracy >= 90]'
    stderr_has "accuracy is at most 1; write 90% as 0.9"
    exits 2 check --set training.metrics=f1 --set 'expect=[val_f1 <= 1.5]'
    stderr_has "f1 is at most 1"
    succeeds check --set 'expect=[val_accuracy >= 1, val_accuracy >= 1.01 * published, val_loss < 90]'
    write_walker 10 1
    exits 2 check --set 'expect=[val_mae <= -1]'
    stderr_has "mae is at least 0"
}
