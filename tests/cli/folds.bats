#!/usr/bin/env bats
# Cross-validation, and the members as one model.
# shellcheck disable=SC2154 # bats's `run` sets status, output and stderr
load fit_helpers

@test "every row is scored once, out of fold, and eval says the same" {
    write_folded_job
    fits --json
    # Without the shop the error is 2.5; a shop's mean, from six rows, is off by about 1.
    json_holds '.rows.validation == 600 and (.folds | length) == 3 and .metrics.val_rmse < 1.3 and .spread.val_rmse > 0'
    json_holds '(.folds | map(.metrics.val_mae) | add / 3) - .metrics.val_mae | fabs < 1e-9'
    json_holds '.trivial_baseline.val_rmse.beaten'
    local summary=$output
    succeeds eval out --json
    json_holds "$summary as \$fit | .rows == 600 and .metrics.rmse == \$fit.metrics.val_rmse and .spread.rmse == \$fit.spread.val_rmse"
    grep -q 'each member on the rows that it never saw' out/latest/report.html
    succeeds inspect out --json
    json_holds '.members == 3'
}

@test "the test split is scored by the members together, as predict answers it" {
    write_folded_job
    write_shops test.csv 50 7
    fits --set data.test=test.csv --json
    local mae
    mae=$(paste -d, <(trainer predict out test.csv | column y) <(column y <test.csv) |
        awk -F, '{ sum += ($1 > $2 ? $1 - $2 : $2 - $1) } END { print sum / NR }')
    json_holds ".metrics.test_mae - $mae | fabs < 1e-4"
}

@test "a target of pure noise scores at chance, though ids could memorise it" {
    write_folded_job coin
    write_shops shops.csv 3000
    local ids=(--set 'data.columns={shop: {type: category, encode: target, pairs: true}, junk: {type: category, encode: target, pairs: true}}')
    fits "${ids[@]}" --set 'training.metrics=[auc]' --set training.batch_size=200 --json
    json_holds '.metrics.val_auc > 0.46 and .metrics.val_auc < 0.54 and .metrics.auc < 0.6'
    fits "${ids[@]}" --set data.target=chance --set 'training.metrics=[r2]' --set training.batch_size=200 --json
    json_holds '.metrics.val_r2 < 0.01'
}

@test "a group stays in one fold" {
    write_folded_job
    fits --set 'data.split={group: shop}' --json
    json_holds '.metrics.val_rmse > 2' # the shop's own 5 cannot be known
    fit_exits 3 --set 'data.split={group: sold}'
    stderr_has "too few groups to fill 3 folds"
}

@test "stratified folds have even classes, and a class of one row is no obstacle" {
    write_folded_job sold
    echo 0.5,0.5,s1,5,maybe,heads,0.5 >>shops.csv
    fits --set data.split=stratified --json
    json_holds '.rows.validation == 601 and .metrics.val_accuracy > 0.85'
    succeeds predict out shops.csv
    stdout_has sold.maybe
}

@test "a share of validation goes back into the folds, and a file of it is said to be unused" {
    write_folded_job
    fits --set data.validation=0.3 --set data.test=100 --json
    json_holds '.rows.validation == 500 and .rows.test == 100 and .warnings == []'
    fits --set data.validation=shops.csv --json
    json_holds '.rows.validation == 600 and (.warnings[0] | contains("data.validation are not used"))'
}

@test "a run that is killed or stopped in a later fold resumes to the same bytes" {
    write_folded_job
    fits --output unbroken
    run sabotaged rename fold2.checkpoint.h5:2 9 --set 'training.checkpoint_every=25 steps'
    [[ $status == 137 ]]
    signal_at_rename TERM fold3.checkpoint.h5:1 --set 'training.checkpoint_every=25 steps'
    stderr_has "run the same command to resume"
    fits --threads 2
    latest_is 0001
    same_run out unbroken
    diff <(cut -d, -f1-6 out/0001/fold2.history.csv) <(cut -d, -f1-6 unbroken/0001/fold2.history.csv)
}

@test "every second member trains as if its rate were multiplied and its decay divided, also in tune" {
    write_folded_job
    local slow='training.optimizer={adamw: {learning_rate: 0.01, weight_decay: 0.5}}' loss
    fits --output slow --set "$slow"
    fits --output fast --set 'training.optimizer={adamw: {learning_rate: 0.04, weight_decay: 0.125}}'
    local mixed=(--set "$slow" --set training.alternate_rate_factor=4)
    fits "${mixed[@]}" --json
    loss=$(jq .metrics.val_loss <<<"$output")
    for like in slow/0001/history.csv fast/0001/fold2.history.csv slow/0001/fold3.history.csv; do
        diff <(column val_loss <"out/${like#*/}") <(column val_loss <"$like")
    done
    succeeds tune "${fit_flags[@]}" "${mixed[@]}" --set 'tune.space={seed: [0]}' --json
    json_holds ".best.metrics.val_loss - $loss | fabs < 1e-9"
}

@test "a fold whose checkpoint is damaged starts anew, alone" {
    write_folded_job
    fits --output unbroken
    signal_at_rename TERM fold3.checkpoint.h5:1 --set 'training.checkpoint_every=25 steps'
    alter_weight out/0001/fold2.checkpoint.h5 /weights/hidden/kernel
    fits
    stderr_has "fold 2 starts anew"
    cmp out/model.h5 unbroken/model.h5
    fits --seed 1
    [[ ! -e out/0001/fold2.checkpoint.h5 && -e out/0002/fold2.checkpoint.h5 ]]
}

@test "the published model is compared out of fold too, or with a warning" {
    write_folded_job
    fits
    write_shops shops.csv 660
    fits --set 'expect=[val_rmse <= 1.3 * published]' --json
    json_holds '.warnings == [] and .expect[0].bound > 0.3'
    fits --set 'expect=[val_rmse <= 3 * published]' --set training.folds=2 --json
    json_holds 'any(.warnings[]; contains("was trained on about"))'
}

@test "members are quantized, exported and trained on together" {
    write_folded_job
    fits
    succeeds quantize out --tolerance 'relative: 0.2' -o small.h5 --json
    json_holds '.tuning_rows == 600 and .after.weight_bytes < .before.weight_bytes'
    succeeds eval small.h5 --json
    json_holds '.metrics.rmse < 1.3 and .spread.rmse > 0'
    succeeds export small.h5 -o small.onnx --json
    json_holds '(.inputs | length) == 1 and .inputs[0].shape[1] == 12 and .inputs[0].columns[4] == "2:a"'
    succeeds preview --rows 1
    stdout_has "3:shop.mean(y),y"
    fits --set training.init=out/model.h5 --set training.epochs=1 --set training.optimizer.learning_rate=1e-5 --json
    json_holds '.metrics.val_rmse < 1.3'
    fit_exits 2 --set training.init=out/model.h5 --set training.folds=2
    stderr_has "set training.folds to 3"
}

@test "one threshold is tuned for all members" {
    write_folded_job sold
    fits --set 'data.columns.sold={type: category, threshold: best_f1}' --set 'training.metrics=[f1]' --json
    local f1
    f1=$(jq .metrics.val_f1 <<<"$output")
    succeeds eval out --json
    json_holds ".metrics.f1 == $f1"
    succeeds export out -o model.onnx --json
    json_holds '.outputs[0].threshold != 0.5'
}

@test "folds stream within memory_limit" {
    write_folded_job
    write_shops shops.csv 400000
    fits --set memory_limit=64MiB --set training.max_steps=30 --set training.batch_size=512 --threads 2 --json
    json_holds '.rows.validation == 400000'
    [[ -n $(ldd "$TRAINER" | grep asan || true) ]] || json_holds '.peak_memory_bytes <= 64 * 1048576'
}

@test "what folds cannot do is refused before training" {
    write_folded_job
    fit_exits 3 --set data.rows=2
    stderr_has "lower training.folds"
    exits 2 check "$ROOT/configs/translate.yaml" --set training.folds=2
    stderr_has "cannot be done with sentences"
}

# write_overfitting_job: on noise, where each fold by itself would favour an epoch of its own.
write_overfitting_job() {
    write_folded_job coin
    fit_flags+=(--set training.folds=20 --set training.epochs=30 --set 'training.metrics=[accuracy]'
        --set 'training.early_stopping={monitor: val_accuracy, patience: 30}')
}

@test "no member stops by its own fold, so the best of many epochs is still chance on noise" {
    write_overfitting_job
    fits --json
    json_holds '.metrics.val_accuracy < 0.54'
    local own_best
    own_best=$(for history in out/0001/*history.csv; do column val_accuracy <"$history" | sort -g | tail -1; done | jq -s 'add / 20')
    json_holds "$own_best > .metrics.val_accuracy + 0.02"
    # The second round retraces the first.
    json_holds ".folds[1] as \$fold | [$(column val_accuracy <out/0001/fold2.history.csv | paste -sd,)][\$fold.best_epoch - 1]
        - \$fold.metrics.val_accuracy | fabs < 1e-5"
}

@test "a run that is stopped in the second round resumes to the same bytes, and tune scores alike" {
    write_overfitting_job
    fits --output unbroken --json
    local accuracy
    accuracy=$(jq .metrics.val_accuracy <<<"$output")
    signal_at_rename TERM fold2.final.checkpoint.h5:1 --set 'training.checkpoint_every=5 steps'
    fits --threads 2
    latest_is 0001
    cmp out/model.h5 unbroken/model.h5
    succeeds tune "${fit_flags[@]}" --set 'tune.space={model.drop.rate: [0.02]}' --json
    json_holds ".best.metrics.val_accuracy - $accuracy | fabs < 1e-9"
}

@test "calibration comes from the other folds, so it finds no signal in noise" {
    write_folded_job coin
    fits --set training.folds=30 --set training.epochs=3 --set training.calibrate=true --set 'training.metrics=[auc]' --json
    json_holds '.metrics.val_auc < 0.53 and .metrics.val_loss > 0.69 and .metrics.val_loss < 0.7'
}

@test "a column that varies in one fold alone is not said to be constant" {
    write_folded_job
    awk -F, -v OFS=, 'NR > 1 { $2 = NR == 2 } 1' shops.csv >sparse.csv
    fits --strict --set data.train=sparse.csv --set data.split=ordered
    sed -i '2s/,1,/,0,/' sparse.csv
    fits --set data.train=sparse.csv
    stderr_has "column 'junk' is always 0"
}

@test "rows that have moved to a later fold are counted as trained on" {
    write_folded_job
    fit_flags+=(--set data.train=growing.csv --set data.split=ordered --set training.folds=10 --set training.epochs=1)
    head -571 shops.csv >growing.csv
    fits
    cp shops.csv growing.csv
    fits --set 'expect=[val_loss < 100 * published]' --json
    json_holds '.warnings[] | capture("trained on about (?<share>[0-9]+)%").share | tonumber | . > 15 and . < 35'
}

@test "explain takes every row of uneven folds" {
    write_folded_job
    awk -F, -v OFS=, '{ print $0, (NR == 1 ? "part" : NR < 5 ? "small" : NR < 100 ? "middle" : "large") }' shops.csv >parts.csv
    fits --set data.train=parts.csv --set 'data.split={group: part}'
    succeeds explain out --json
    json_holds '.rows == 600'
}
