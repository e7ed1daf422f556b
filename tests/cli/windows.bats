#!/usr/bin/env bats
# Windows with a time step: what the model may see of the future, gaps, calendars and the dates of a forecast.
load helpers
load sales_helpers

LSTMS="[lstm: {units: 8, return_sequences: true}, lstm: 8, dense: auto]"

# after DAY COLUMN VALUE: sales.csv, with that value in the numbered column of all later days.
after() {
    awk -F, -v OFS=, -v day="$1" -v at="$2" -v value="$3" 'NR > 1 && $1 > day { $at = value } 1' sales.csv
}

# from DAY FILE: the forecasts that start after that day.
from() {
    trainer predict model.yaml "$2" --quiet | grep "^s[0-9],$1,"
}

# write_series TIME...: series.csv, whose values count its rows.
write_series() {
    printf '%s\n' "$@" | awk 'BEGIN { print "t,y" } { print $0 "," NR }' >series.csv
}

# forecast_times EVERY TIME...: fits a tiny model of those times, and leaves the next three in $output.
forecast_times() {
    write_series "${@:2}"
    cat >model.yaml <<YAML
data: {train: series.csv, input: [y], target: y, window: {length: 2, horizon: 3, order_by: t, every: $1, pad: true}}
model: [flatten, dense: auto]
training: {epochs: 1}
YAML
    succeeds fit --quiet
    succeeds predict model.yaml series.csv --last
    output=$(column t <<<"$output")
}

@test "of the horizon, only known columns reach the model" {
    local windows=("normalize: seasonal, square_root: true, separate: true" "normalize: true" "")
    local models=("" "$LSTMS" "$LSTMS")
    for i in 0 1 2; do
        write_forecaster "${windows[i]}" "${models[i]}"
        succeeds fit --quiet --set training.max_steps=20
        from 2023-05-01 sales.csv >right.csv
        [[ $(wc -l <right.csv) == 21 ]] || fail "not a week of three stores"
        for change in "3 south" "5 123456" "6 98765" "6 NA"; do # region, visitors and units
            after 2023-05-01 "${change% *}" "${change#* }" >changed.csv
            from 2023-05-01 changed.csv | cmp - right.csv || fail "column $change leaks under '${windows[i]}'"
        done
        after 2023-05-08 4 9 >changed.csv
        from 2023-05-01 changed.csv | cmp - right.csv || fail "a price beyond the horizon leaks"
        after 2023-05-01 4 1 >changed.csv
        [[ $(from 2023-05-01 changed.csv) != "$(<right.csv)" ]] || fail "the price is not known"
    done
}

@test "held-out rows change no weight" {
    write_forecaster
    succeeds fit --quiet --output first --set training.deliver=last --set training.loss=mae --set 'training.metrics=[mae]'
    trainer predict first sales.csv >first.csv
    after 2023-07-02 6 777 >changed.csv
    succeeds fit --quiet --output second --set training.deliver=last --set training.loss=mae --set 'training.metrics=[mae]' \
        --set data.train=changed.csv
    trainer predict second sales.csv | cmp - first.csv
}

@test "a known column may not be the target, nor be computed from it" {
    write_forecaster
    exits 2 check --set 'data.window.known=[units]'
    stderr_has "would give the target 'units' away"
    exits 2 check --set 'data.window.known=[takings]' --set 'data.columns={takings: {type: number, formula: units * price}}'
    stderr_has "would give the target 'units' away"
}

@test "predict --last takes the plan from the rows after the last target, and writes their dates" {
    write_forecaster
    succeeds fit --quiet
    write_sales plan.csv 217 7
    write_sales later.csv 217
    succeeds predict model.yaml plan.csv --last --strict
    [[ ${lines[0]} == store,origin,step,day,units,units.q10,units.q50,units.q90 ]] || fail "other columns"
    [[ ${lines[7]} == s1,2023-07-30,7,2023-08-06,* ]] || fail "other dates"
    [[ $(tail -n +2 <<<"$output") == "$(from 2023-07-30 later.csv)" ]] || fail "not what the same origin gives later"

    exits 3 predict model.yaml sales.csv --last
    stderr_has "the forecast needs 'price' for 2023-07-31, step 1 of 7"
    sed '/^2023-08-02,s2/s/north,[0-9.]*/north,/' plan.csv >hole.csv
    exits 3 predict model.yaml hole.csv --last
    stderr_has "needs 'price' for 2023-08-02, step 3 of 7, but this row has none"
}

@test "a series that has ended is named, and does not stop the forecasts of the others" {
    write_forecaster
    succeeds fit --quiet
    write_sales plan.csv 217 7
    awk -F, '$2 != "s2" || $1 < "2023-07-28"' plan.csv >ended.csv
    succeeds predict model.yaml ended.csv --last
    stderr_has "1 series, starting with this row's, ended before the others"
    [[ $output == "$(trainer predict model.yaml plan.csv --last --quiet | grep -v ^s2)" ]] || fail "other forecasts"
    awk -F, '$2 != "s2" || $1 < "2023-07-31"' plan.csv >unplanned.csv
    exits 3 predict model.yaml unplanned.csv --last
}

@test "a known column that is mostly blank may be so in the plan, and one that gives the target away is named" {
    write_sales plan.csv 427 7
    awk -F, -v OFS=, '{ $4 = NR == 1 ? "offer" : $4 < 2 ? 1 : "" } 1' plan.csv >offers.csv
    trainer init offers.csv --target units --horizon 7 --known offer >model.yaml
    succeeds fit --json --set 'model=[forecaster: 16]' --set training.refits=0
    json_holds '.metrics.val_mae < 0.5 * .trivial_baseline.val_mae.value and .warnings == []'
    succeeds predict model.yaml offers.csv --last --strict
    ((${#lines[@]} == 1 + 3 * 7)) || fail "not a week of each store"

    awk -F, -v OFS=, '{ $5 = NR == 1 ? "takings" : $4 * $6 } 1' plan.csv >takings.csv
    succeeds init takings.csv --target units --horizon 7 --known price,takings
    stderr_has "the target, which is takings / price; take it out of --known"
}

@test "a weekday that never has a row needs no plan, and gets no forecast" {
    write_sales plan.csv 217 7
    awk 'NR == 1 || int((NR - 2) / 3) % 7 != 6' plan.csv >sales.csv
    write_forecaster
    succeeds fit --quiet
    succeeds predict model.yaml sales.csv --last --strict
    [[ ${lines[1]} == s1,2023-07-29,1,2023-07-30,,,, && ${lines[2]} == s1,*,2023-07-31,[1-9]* ]] || fail "other days"
    grep -v ^2023-08-02 sales.csv >hole.csv
    exits 3 predict model.yaml hole.csv --last
    stderr_has "needs 'price' for 2023-08-02, step 4 of 7"
}

# write_hours FROM COUNT FORMAT: hours.csv by a European clock, with a peak at 8 o'clock.
write_hours() {
    seq 0 $(($2 - 1)) | sed "s/.*/$1 UTC + & hours/" | TZ=CET-1CEST,M3.5.0,M10.5.0/3 date -f - "+$3" |
        awk 'BEGIN { print "t,x,y" } { print $0 "," NR % 3 "," ($2 ~ /^08/ ? 200 : 20) }' >hours.csv
}

@test "a season keeps to the local clock when that changes" {
    cat >model.yaml <<YAML
data:
  train: hours.csv
  input: [y]
  target: y
  window: {length: 96, horizon: 24, order_by: t, every: 1h, normalize: seasonal, separate: true}
model: [forecaster: 4]
training: {max_steps: 1}
YAML
    for format in '%F %R' '%F %R%:z'; do
        for start in 2024-10-20 2024-03-24; do
            write_hours $start 215 "$format"
            succeeds fit --quiet
            succeeds predict model.yaml hours.csv --last
            [[ $(awk -F, 'NR > 1 && $4 > 40 { print substr($3, 12, 5), ($4 > 180) }' <<<"$output") == "08:00 1" ]] ||
                fail "another peak after $start"
        done
    done

    write_hours 2024-03-24 180 '%F %R'
    succeeds fit --quiet --set 'data.window.known=[x]'
    sed '152,$s/[0-9]*$//' hours.csv >plan.csv
    succeeds predict model.yaml plan.csv --last
    [[ $(grep ',$' <<<"$output") == *",2024-03-31 02:00:00," ]] || fail "the skipped hour is not the blank one"
}

@test "an absent step is a blank one, whatever the order of the rows" {
    write_sales full.csv 210
    awk -F, -v OFS=, 'NR % 11 == 0 && NR < 600 { $4 = $5 = $6 = "" } 1' full.csv >blank.csv
    { head -1 full.csv && awk 'NR > 1 && !(NR % 11 == 0 && NR < 600)' full.csv | tac; } >sales.csv
    write_forecaster
    succeeds fit --json
    stderr_has "54 steps of 1d had no row"
    json_holds '.metrics.val_mae < 0.6 * .trivial_baseline.val_mae.value'
    [[ $(from 2023-05-01 sales.csv | sort) == "$(from 2023-05-01 blank.csv | sort)" ]] || fail "they differ"
}

@test "a forecast follows the size of its series, which may be new and short" {
    write_forecaster
    succeeds fit --quiet
    write_sales plan.csv 217 7
    awk -F, -v OFS=, 'NR > 1 && $2 == "s2" && $6 != "" { $6 *= 10000 } 1' plan.csv >larger.csv
    paste <(from 2023-07-30 plan.csv | cut -d, -f5) <(from 2023-07-30 larger.csv | cut -d, -f5) |
        awk 'NR > 7 && NR < 15 && ($2 / $1 / 10000 - 1) ^ 2 > 1e-8 { exit 1 } END { exit NR != 21 }' || fail "it does not scale"
    { head -1 plan.csv && grep s2 plan.csv | tail -10 | sed s/s2/new/; } >new.csv
    succeeds predict model.yaml new.csv --last
    column units <<<"$output" | awk '$1 < 40 || $1 > 600 { exit 1 } END { exit NR != 7 }' || fail "not near its three days"
}

@test "counts that are mostly 0 are forecast as 0, under a band that is not" {
    awk 'BEGIN { print "item,week,sold"; state = 1
        for (i = 0; i < 4000; i++) { state = state * 16807 % 2147483647; print int(i / 100) "," i % 100 "," (state % 4 ? 0 : 1 + state % 3) } }' >parts.csv
    trainer init parts.csv --target sold --horizon 4 --series item --time week >model.yaml
    succeeds fit --json --set 'model=[forecaster: 8]' --set training.max_steps=150 --set training.refits=0
    json_holds '.metrics | .val_mase < 0.75 and .val_coverage > 0.75 and .val_coverage < 0.95'
    succeeds predict model.yaml parts.csv --last
    column sold <<<"$output" | awk '{ zeros += $1 == 0 } END { exit zeros < 0.8 * NR }' || fail "few zeros"
    column sold.q90 <<<"$output" | awk '{ sum += $1 } END { exit sum < NR }' || fail "the band is flat"
}

@test "steps go by the calendar" {
    forecast_times 1mo 2023-{07,08,10,12}-31 2023-{09,11}-30
    stdout_is 2024-01-31 2024-02-29 2024-03-31
    forecast_times 1q 2022-{01,04,10}-01 2023-{01,04,07}-01
    stdout_is 2023-10-01 2024-01-01 2024-04-01
    forecast_times 1w 2024-{11-18,11-25,12-02,12-16,12-23}
    stdout_is 2024-12-30 2025-01-06 2025-01-13
    forecast_times 15min "2024-02-28 "{22:30,22:45,23:00,23:15,23:30}
    stdout_is "2024-02-28 23:45:00" "2024-02-29 00:00:00" "2024-02-29 00:15:00"
    forecast_times 1h 2024-03-31T0{0,1}:00+01:00 2024-03-31T0{3,4,5}:00+02:00
    stdout_is "2024-03-31 "0{6,7,8}:00:00+02:00
    forecast_times 1mo 2023-{09,10,11,12}-30 2024-{01-30,02-29}
    stdout_is 2024-0{3,4,5}-30
    forecast_times 1mo {1..12}/1/2023 {1,2}/1/2024
    stdout_is 2024-0{3,4,5}-01
    forecast_times 1w 2020{47..52}
    stdout_is 202053 202101 202102
    forecast_times 0.1 0.1 0.2 0.3 0.5 0.6
    stdout_is 0.7 0.8 0.9
}

@test "times that do not fit the step are refused by their row" {
    forecast_times 1d 2024-01-0{1,2,3,4,5}
    write_series 2024-01-0{1,2,3,3,4,5}
    exits 3 fit
    stderr_has "series.csv:5: this is a second row for the step of 2024-01-03"
    write_series 2024-01-0{1,2,3,4,5} 9024-01-06
    exits 3 fit
    stderr_has "series.csv:7: by this row"
    write_series 2024-01-0{1,2,3,4,5}
    exits 3 fit --set data.window.every=1w
    stderr_has "comes 0.143 steps of 1w after 2024-01-01"
    exits 2 fit --set data.window.every=1m
    stderr_has "'every' must be a step such as"
}

@test "streaming changes no forecast" {
    write_forecaster
    succeeds fit --quiet
    awk 'NR == 1 { print; next } { for (i = 0; i < 400; i++) { row = $0; sub(/,s/, ",s" i "-", row); print row } }' \
        <(write_sales /dev/stdout 217 7) >many.csv
    trainer predict model.yaml many.csv --last >held.csv
    trainer predict model.yaml many.csv --last --set memory_limit=48MiB | cmp - held.csv
    [[ $(wc -l <held.csv) == 8401 ]] || fail "not every series"
}
