#!/usr/bin/env bats
# How forecasts are scored: their metrics, bands, backtests, the naive bound and eval --by.
load fit_helpers
load sales_helpers

@test "the metrics of a forecast are those of its predictions" {
    write_forecaster
    succeeds fit --quiet
    trainer predict model.yaml sales.csv --keep units >forecasts.csv
    awk -F, 'function abs(x) { return x < 0 ? -x : x }
        function pinball(level, q) { return ($5 - q) * (level - ($5 < q)) }
        NR == FNR { n = ++days[$2]; y[$2, n] = $6; at[$2, $1] = n
            total[$2, n] = total[$2, n - 1] + (n > 7 ? abs($6 - y[$2, n - 7]) : 0); next }
        FNR > 1 && $2 >= "2023-07-02" { n = at[$1, $2]; miss = abs($6 - $5); count++; mae += miss; size += $5
            mase += miss / (total[$1, n] / (n - 7)); smape += 200 * miss / ($5 + $6); inside += $7 <= $5 && $5 <= $9
            loss += (pinball(0.1, $7) + pinball(0.5, $8) + pinball(0.9, $9)) / 3; naive += abs($5 - y[$1, n + $3 - 7]) }
        END { printf "{\"mae\": %.9g, \"mase\": %.9g, \"smape\": %.9g, \"wape\": %.9g, \"coverage\": %.9g, \"pinball\": %.9g, \"naive\": %.9g}",
            mae / count, mase / count, smape / count, 100 * mae / size, inside / count, loss / count, naive / count }' \
        sales.csv forecasts.csv >wanted.json
    succeeds eval --json --expect 'mae < naive'
    json_holds "$(<wanted.json) as \$wanted | (.metrics + {naive: .expect[0].bound}) as \$ours |
        [\$wanted | keys[] | \$ours[.] / \$wanted[.] - 1 | fabs < 1e-5] | all"
}

@test "quantiles never cross, and are widened until they cover the held-out rows" {
    write_forecaster
    succeeds fit --json --set training.deliver=last --set 'training.loss={quantile: [0.05, 0.25, 0.5, 0.75, 0.95]}'
    json_holds '.metrics | .val_coverage > 0.89 and .val_coverage < 0.92'
    trainer predict model.yaml sales.csv --keep units >forecasts.csv
    awk -F, 'NR > 1 && !(0 <= $7 && $7 <= $8 && $8 <= $9 && $9 == $6 && $9 <= $10 && $10 <= $11) { exit 1 }' forecasts.csv || fail "crossed"
    awk -F, 'NR > 1 && $2 >= "2023-07-02" { count++; inside += $8 <= $5 && $5 <= $10 }
        END { exit (inside / count - 0.5) ^ 2 > 0.02 ^ 2 }' forecasts.csv || fail "the inner band does not hold half"
}

@test "each fold of a backtest is the run that its origin would have given" {
    write_forecaster "" "[flatten, dense: auto]"
    local plain=(--set training.loss=mae --set 'training.metrics=[mae]' --set training.deliver=last --set 'data.input=[units]')
    succeeds fit --json "${plain[@]}" --set training.folds=3
    json_holds '(.folds | length) == 3 and .rows.validation == 3 * 66 and .rows.train == 3 * (182 - 20)'
    json_holds '.metrics.val_mae / ([.folds[].metrics.val_mae] | add / 3) - 1 | fabs < 1e-6'
    local folds=$output
    succeeds eval --json
    json_holds ".metrics.mae == ($folds | .folds[0].metrics.val_mae)"

    # The earlier folds know nothing of the latest one's rows.
    awk -F, -v OFS=, 'NR > 1 && $1 > "2023-07-02" { $6 *= 5 } 1' sales.csv >changed.csv
    succeeds fit --json "${plain[@]}" --set training.folds=3 --set data.train=changed.csv
    json_holds "[.folds, ($folds | .folds) | map(.metrics.val_mae)] | .[0][1:] == .[1][1:] and .[0][0] > 2 * .[1][0]"
}

@test "refits learn from the latest rows, yet no score is of rows that its model has learnt" {
    write_forecaster
    succeeds fit --json --output alone --set training.deliver=last
    local alone=$output
    succeeds fit --json --set training.refits=2 --threads 2
    json_holds ".metrics.val_mae == ($alone | .metrics.val_mae)"
    succeeds eval --json
    json_holds ".metrics.mae == ($alone | .metrics.val_mae)"
    succeeds eval --json --data sales.csv
    json_holds ".metrics.mae != $(trainer eval alone --json --data sales.csv | jq .metrics.mae)"
    succeeds fit --quiet --output again --set training.refits=2 --threads 1
    cmp <(trainer predict model.yaml sales.csv) <(trainer predict again sales.csv)

    exits 2 fit --set training.init=again/model.h5
    stderr_has "set training.refits to 2"
    succeeds fit --quiet --set training.init=again/model.h5 --set training.refits=2 --set training.folds=2
    exits 2 fit --set training.refits=2 --set training.early_stopping=3
    stderr_has "refits hold out no rows"
}

@test "naive is a bound in expect" {
    write_forecaster
    succeeds fit --json --set 'expect=[val_mae <= 0.6 * naive]'
    json_holds '.expect[0].bound == 0.6 * .trivial_baseline.val_mae.value and .trivial_baseline.val_mae.method == "last season"'
    exits 4 fit --set 'expect=[val_mase <= naive * 0.01]'
    exits 4 eval --data sales.csv --expect 'mae > naive'
    exits 2 fit --set 'expect=[val_coverage > naive]'
    stderr_has "the naive answer has no coverage"

    write_classifier
    succeeds fit --json --set 'expect=[val_accuracy > 1.2 * naive]'
    json_holds '.expect[0].bound == 1.2 * .trivial_baseline.val_accuracy.value'
    exits 2 eval --data table.csv --expect 'accuracy > naive'
    stderr_has "does not go with --data"
}

@test "eval --by breaks any model's scores down" {
    write_forecaster
    succeeds fit --quiet
    for by in step store price; do
        succeeds eval --json --by "$by"
        json_holds '([.by[].count] | add) == 66 * 7 and (([.by[] | .mae * .count] | add) / 462 / .metrics.mae - 1 | fabs < 1e-9)'
    done
    json_holds '.by | keys == ["1.5", "2"]'
    grep -v ',s[23],' sales.csv >first.csv
    succeeds eval --json --data sales.csv --by store
    json_holds ".by.s1.mae / $(trainer eval --json --data first.csv | jq .metrics.mae) - 1 | fabs < 1e-6"
    succeeds eval --json --by region,store
    json_holds '.by | keys == ["north,s1", "north,s2", "south,s3"]'
    exits 3 eval --by shop
    stderr_has "no column 'shop'"

    write_classifier
    succeeds fit --quiet
    grep -v ',green,\|,blue,' table.csv >red.csv
    succeeds eval --json --data table.csv --by colour
    json_holds ".by.red | .count == 66 and .accuracy == $(trainer eval --json --data red.csv | jq .metrics.accuracy)"
}

@test "the report shows the best, the median and the worst series, and the error by step" {
    write_sales plain.csv 210
    awk -F, -v OFS=, '$2 == "s2" { $2 = "<b>wild"; $6 *= $1 > "2023-07-02" && NR % 2 ? 5 : 1 } 1' plain.csv >sales.csv
    write_forecaster
    for members in training.refits={0,1} training.folds=2; do
        succeeds fit --json --set "$members"
        output=$(<"$(jq -r .run <<<"$output")/report.html")
        stdout_has "&lt;b&gt;wild</bdi> <small>the worst series"
        stdout_has "the best series"
        stdout_has "the median series"
        stdout_has "with its 80% band"
        stdout_has "Error by step"
    done
}

@test "init --horizon finds the time, the step, the season and the series" {
    write_sales sales.csv 420
    succeeds init sales.csv --target units --horizon 7 --known price --static region
    for line in "order_by: day" "series: store" "every: 1d" "season: 7" "known: [price]" "square_root: true"; do
        stdout_has "$line"
    done
    stdout_lacks visitors
    echo "$output" >model.yaml
    succeeds fit --json --set 'model=[forecaster: 16]' --set training.refits=0
    json_holds '.metrics.val_mae < 0.5 * .trivial_baseline.val_mae.value'

    awk 'BEGIN { print "t,y"; for (i = 0; i < 300; i++) print 5 * i "," sin(i * 6.2832 / 11) }' >wave.csv
    succeeds init wave.csv --target y --horizon 3
    stdout_has "every: 5 "
    stdout_has "season: 11 "
    stdout_lacks square_root
    exits 2 init sales.csv --target units --known price
    stderr_has "--horizon"
}

@test "a forecast can be quantized, explained and exported" {
    write_forecaster
    succeeds fit --quiet --set training.refits=1
    succeeds quantize model.yaml -o small.h5 --metric mae --tolerance 5%
    succeeds eval small.h5 --expect 'mae < 0.6 * naive' --expect 'coverage > 0.7' --data sales.csv
    succeeds explain model.yaml --json
    json_holds '.importance | keys_unsorted[:2] | sort == ["price", "units"]'
    succeeds export model.yaml -o model.onnx
    stdout_has "units_base"
}

@test "a backtest with refits that is killed resumes to the same bytes" {
    write_forecaster
    local members=(--set training.folds=2 --set training.refits=1)
    fits --output unbroken "${members[@]}"
    run sabotaged rename fold2.checkpoint.h5:2 9 "${members[@]}" --set 'training.checkpoint_every=25 steps'
    [[ $status == 137 ]]
    fits "${members[@]}" --json
    json_holds '.resumed_from_step > 0'
    cmp out/model.h5 unbroken/model.h5
}
