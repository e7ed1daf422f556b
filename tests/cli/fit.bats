#!/usr/bin/env bats
# What `trainer fit` trains, when it stops, what it delivers and what it writes.
# shellcheck disable=SC2154 # fit_flags comes from fit_helpers.bash
load fit_helpers

@test "a run writes its files, publishes, and prints its summary as JSON" {
    write_classifier
    fits --json --set 'expect=[val_accuracy >= 0.8]'
    [[ $output == "$(<out/0001/summary.json)" ]]
    json_holds '.status == "finished" and .stop_reason == "epochs" and .published and .run == "out/0001"'
    json_holds '.epochs == 10 and .steps == 10 * (.rows.train / 32 | ceil) and .rows.train + .rows.validation == 200'
    json_holds '.expect == [{rule: "val_accuracy >= 0.8", value: .metrics.val_accuracy, bound: 0.8, met: true}]'
    json_holds '.error == null and .warnings == [] and .threads >= 1 and .peak_memory_bytes > 0'
    latest_is 0001
    cmp out/model.h5 out/0001/best.h5
    [[ -f out/0001/checkpoint.h5 && -z $(find out -name '.*') ]]
    [[ $(head -n 1 out/0001/history.csv) == epoch,step,learning_rate,loss,accuracy,val_loss,val_accuracy,seconds ]]
    history_is epoch "1 2 3 4 5 6 7 8 9 10"
    events_hold 'map(.event) == ["start", "stop"]'
    [[ $(grep -c '^epoch' <<<"$stderr") == 10 ]]
}

@test "the config that a run writes repeats it from anywhere" {
    write_restless_job
    fits --seed 5
    stdout_has "published out/model.h5"
    mkdir elsewhere && cd elsewhere
    fits --quiet ../out/0001/config.yaml
    [[ -z $output$stderr ]]
    h5diff ../out/model.h5 out/model.h5 /weights
}

@test "the model is the same bytes at 1, 2 and 5 threads, and not with another seed" {
    write_restless_job
    local wide=(--set model.hidden.units=600 --set training.batch_size=160)
    for threads in 1 2 5; do
        fits "${wide[@]}" --threads $threads --output "out$threads"
    done
    cmp out1/model.h5 out2/model.h5
    cmp out1/model.h5 out5/model.h5
    fits "${wide[@]}" --seed 1
    run -1 h5diff --quiet out1/model.h5 out/model.h5 /weights
}

@test "batches wide enough for the threads to read in parts give the same bytes" {
    awk 'BEGIN {
        for (row = 0; row <= 700; row++) {
            for (column = 1; column <= 90; column++)
                printf "%s,", row ? sin(row * column) : "x" column
            print row ? "shop " row % 7 "," row % 13 : "shop,y"
        }
    }' >wide.csv
    cat >model.yaml <<<'{data: {train: wide.csv, target: y, validation: 0.3}, model: [dense: 4, dense: 1],
        training: {epochs: 2, batch_size: 203}}'
    for threads in 1 2 5; do
        fits --threads $threads --output "out$threads"
    done
    cmp out1/model.h5 out2/model.h5
    cmp out1/model.h5 out5/model.h5
}

@test "eval in a new process gives what fit reported, with the threshold that it tuned" {
    write_restless_job
    fits --set 'data.columns.class={type: category, threshold: best_f1}' --set 'training.metrics=[f1, auc]' \
        --set training.epochs=1 --set data.test=40 --json
    local tuned=$output
    succeeds eval out --json "${fit_flags[@]}"
    json_holds "$tuned.metrics as \$fit | .metrics == {loss: \$fit.test_loss, f1: \$fit.test_f1, auc: \$fit.test_auc}"
    fits --set 'training.metrics=[f1]' --set training.epochs=1 --set data.test=40 --json
    json_holds ".metrics.val_f1 < $tuned.metrics.val_f1"
}

@test "the best weights are delivered when the epochs run out" {
    write_walker 19 16
    fits --set 'training.schedule={exponential: 0.25}' --json
    history_is val_loss "3 1 2"
    history_is learning_rate "16 4 1"
    json_holds '.best_epoch == 2 and .metrics.val_loss == 1 and .metrics.loss == 984'
    succeeds eval out --json
    json_holds '.metrics.loss == 1'
    fits --set 'training.schedule={exponential: 0.25}' --set training.deliver=last --json
    json_holds '.metrics.val_loss == 2'
}

@test "early stopping logs each decision, and takes no tie for progress" {
    write_walker 2.5 1
    fits --set training.epochs=20 --set training.early_stopping.patience=2 --json
    history_is val_loss "1.5 0.5 0.5 1.5"
    json_holds '.stop_reason == "early_stopping" and .epochs == 4 and .best_epoch == 2'
    events_hold 'map(select(.event == "early_stopping") | [.value, .best, .wait]) ==
                 [[1.5, 1.5, 0], [0.5, 0.5, 0], [0.5, 0.5, 1], [1.5, 0.5, 2]]'
}

@test "the last step is validated, and can be the best" {
    write_walker 100 1
    fits --set 'training.validate_every=2 epochs' --set training.epochs=100 --set training.max_steps=5 --json
    history_is step "2 4 5"
    json_holds '.stop_reason == "max_steps" and .metrics.val_loss == 95'
    [[ $(grep -c '^epoch' <<<"$stderr") == 5 ]]
}

@test "max_time finishes a run, which is then published" {
    write_walker 100 0.001
    fits --set training.epochs=null --set training.max_time=50ms --json --quiet
    json_holds '.stop_reason == "max_time" and .status == "finished" and .published and .seconds >= 0.05'
}

@test "a plateau lowers the rate" {
    write_walker 0 8
    fits --set 'training.schedule={plateau: {patience: 2, factor: 0.5, min_lr: 3}}' --set training.epochs=8
    history_is learning_rate "8 8 8 4 4 3 3 3"
    events_hold 'map(select(.event == "plateau") | .epoch) == [3, 5]'
}

@test "a monitor or a rule that cannot be met with is refused before anything is written" {
    write_classifier
    fit_exits 2 --set training.early_stopping.monitor=val_acuracy
    stderr_has "did you mean 'val_accuracy'?"
    fit_exits 2 --set data.validation=null --set training.early_stopping.patience=2
    stderr_has "set data.validation"
    fit_exits 2 --set 'expect=[test_accuracy > 0.5]' --json
    json_holds '.status == "failed" and .run == null and (.error | contains("test_accuracy"))'
    [[ ! -e out ]]
}

@test "2e-5 is a number, and a misspelt key is found before the data is read" {
    write_walker 0 2e-5
    fits
    [[ $(cut -d, -f3 out/latest/history.csv | awk '$1 == 0.00002' | wc -l) == 3 ]]
    write_classifier
    rm table.csv
    echo '  early_stopping: {patiense: 3}' >>model.yaml
    fit_exits 2
    stderr_has "model.yaml:12:20: unknown key 'patiense' in early_stopping; did you mean 'patience'?"
}

@test "init takes a model's weights and preprocessing" {
    write_classifier
    fits --output first
    succeeds predict first table.csv
    local predictions=$output
    cp table.csv original.csv
    write_table table.csv 90
    fits --set training.init=first/model.h5 --set 'training.optimizer={sgd: 1e-30}'
    succeeds predict out original.csv
    [[ $output == "$predictions" ]]
}

@test "init takes an output folder or a run's, as commands do" {
    write_classifier
    fits --output first
    for folder in first first/latest/; do
        fits --restart --set training.init=$folder --set 'training.optimizer={sgd: 1e-30}'
        h5diff --delta=1e-20 first/model.h5 out/model.h5 /weights
    done
    mkdir empty
    fit_exits 3 --set training.init=empty
    stderr_has "there is no model.h5 in empty"
}

@test "a weight that is missing from init or from a model is named, unless init is partial" {
    write_classifier
    fits --output first
    h5copy -p -i first/model.h5 -o some.h5 -s /weights/hidden -d /weights/hidden
    fit_exits 3 --set training.init=some.h5
    stderr_has "(weight 'kernel' of layer 'dense_1')"
    fit_exits 3 --set training.init=first/model.h5 --set model.hidden.units=9
    stderr_has "/weights/hidden/kernel is [6, 8], not [6, 9]"
    fits --set 'training.init={path: some.h5, partial: true}' --set model.hidden.trainable=false
    stderr_has "took 2 of 4 weights from some.h5; starting anew: dense_1/kernel, dense_1/bias"
    h5diff first/model.h5 out/model.h5 /weights/hidden
}

@test "a partial init serves another target" {
    write_classifier
    fits --output first
    fits --set 'training.init={path: first/model.h5, partial: true}' --set data.target=amount \
        --set 'model.1={dense: 1}' --json
    stderr_has "fitting the preprocessing anew"
    json_holds '.metrics.val_rmse < 5'
}

@test "divergence names the step and the layer, publishes nothing and is not resumed" {
    write_classifier
    fits
    cp out/model.h5 published.h5
    local wild=(--set 'training.optimizer={sgd: {learning_rate: 1e30}}' --json)
    fit_exits 5 "${wild[@]}"
    json_holds '.status == "diverged" and (.error | test("step [0-9]+.*layer .(hidden|dense_1).*learning_rate"))'
    fit_exits 5 "${wild[@]}"
    stderr_has "it diverged"
    latest_is 0003
    cmp published.h5 out/model.h5
}

@test "a last step that diverges is neither saved nor delivered" {
    write_walker 0 1e38
    printf 'x,y\n100,1e30\n' >train.csv
    fit_exits 5 --set data.validation=null --set training.epochs=1
    stderr_has "layer 'walker'"
    [[ ! -e out/latest/checkpoint.h5 && ! -e out/latest/best.h5 && ! -e out/model.h5 ]]
}

@test "names stay text in the history, the JSON and the model" {
    printf 'x,"=a,""b""",<script>\n' >table.csv
    for i in 1 2 3 4 5 6; do printf '%s,<script>,%s\n%s,"a,""b""",1\n-%s,=1+1,2\n' $i $i 1$i $i; done >>table.csv
    cat >model.yaml <<'YAML'
data: {train: table.csv, validation: table.csv, input: x, target: {'=a,"b"': '=a,"b"', <script>: <script>}}
model:
  - dense: {name: trunk, units: 4}
  - dense: {name: '=a,"b"', units: auto, activation: softmax}
  - dense: {name: <script>, from: trunk, units: 1}
training: {epochs: 1}
expect: [val_<script>_rmse < 0]
YAML
    fit_exits 4 --json --junit results.xml
    json_holds '.metrics | has("val_=a,\"b\"_accuracy") and has("val_<script>_rmse")'
    grep -qF ",\"'=a,\"\"b\"\"_loss\"," out/latest/history.csv
    run -1 grep -F '<script>' results.xml
    succeeds predict out/latest table.csv --verbatim
    stdout_has '.=1+1"'
}

@test "the lines of the epochs stand in columns, however small the loss gets" {
    write_classifier
    succeeds fit --threads 1 --set training.epochs=100 --set training.optimizer.learning_rate=0.1
    stderr_has "  loss 0.00"
    [[ $(awk '/^epoch/ { print index($0, "val_accuracy") }' <<<"$stderr" | sort -u | wc -l) == 1 ]] || fail "ragged"
}
