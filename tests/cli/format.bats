#!/usr/bin/env bats
# Every release opens the model files, checkpoints and run directories of earlier formats. If a test here fails, so
# would the files that users hold: mend the reader, and leave the fixtures as they are.
# shellcheck disable=SC2154 # fit_flags comes from fit_helpers.bash
load fit_helpers

copy_format() {
    cp -a "$ROOT/tests/fixtures/format-$1/." .
}

# as_recorded NAME: stdin has the cells of expected/NAME.csv, its numbers within what processors differ by.
as_recorded() {
    awk -F, 'function size(x) { return x < 0 ? -x : x }
             NR == FNR { recorded[rows = FNR] = $0; next }
             {
                 same = split(recorded[FNR], cells) == NF
                 for (i = 1; i <= NF; i++)
                     same = same && ($i "" == cells[i] || $i ~ /^[-0-9.e]+$/ && cells[i] ~ /^[-0-9.e]+$/ &&
                                     size($i - cells[i]) <= 1e-4 * (1 + size(cells[i])))
                 if (!same) { print "line " FNR " is " $0 ", not " recorded[FNR]; exit 1 }
                 matched++
             }
             END { exit !(rows > 1 && matched == rows) }' "expected/$1.csv" -
}

predicts_as_recorded() {
    succeeds predict "$1" table.csv --device cpu --threads 1
    as_recorded "$2" <<<"$output"
}

# has_preprocessing MODEL_FILE VERSION
has_preprocessing() {
    grep -aq "\"preprocessing\": {\"format\": $2," "$1" || fail "$1 lacks version $2 of the preprocessing"
}

@test "model files open and predict the recorded values" {
    copy_format 1
    predicts_as_recorded out published
    for name in series text picture int8; do
        predicts_as_recorded models/$name.h5 $name
        succeeds inspect models/$name.h5
    done
    run -1 as_recorded resumed <expected/published.csv
}

@test "an interrupted run resumes, and ends as it would have then" {
    copy_format 1
    fits table.yaml --device cpu --json --set 'expect=[val_loss < 100 * published]'
    json_holds '.run == "out/0002" and .resumed_from_step == 9 and .published and .expect[0].bound > 0'
    sed 's/,[^,]*$//' out/0002/history.csv | as_recorded history
    predicts_as_recorded out resumed
}

@test "a finished run can be taken further, published again and started from" {
    copy_format 1
    rm -r out/0002
    cp out/model.h5 old.h5
    fits table.yaml --seed 1 --resume --set training.epochs=6 --json
    json_holds '.run == "out/0001" and .resumed_from_step == 20 and .steps == 24'
    fits table.yaml --set training.init=old.h5
    cp old.h5 out/0001/best.h5
    succeeds publish out/0001
    predicts_as_recorded out published
}

@test "a run's config is still understood" {
    copy_format 1
    succeeds check out/0002/config.yaml --set data.train=table.csv --output out --threads 1
}

@test "a resumed run keeps version 1 of the preprocessing, and the run after it has version 2" {
    copy_format 1
    fits table.yaml
    has_preprocessing out/0002/best.h5 1
    fits table.yaml
    has_preprocessing out/0003/best.h5 2
}

@test "a new run in place of an interrupted one of version 1 has version 2" {
    for difference in --restart --seed=5; do
        rm -rf out
        copy_format 1
        fits table.yaml "$difference" --json
        json_holds '.run == "out/0003" and (.resumed_from_step // 0) == 0'
        has_preprocessing out/model.h5 2
    done
}

@test "version 2: model files open and predict the recorded values" {
    copy_format 2
    has_preprocessing out/model.h5 2
    predicts_as_recorded out published
    for name in indices picture series; do
        predicts_as_recorded models/$name.h5 $name
        succeeds inspect models/$name.h5
    done
}

@test "version 2: an interrupted run resumes, and ends as it would have then" {
    copy_format 2
    fits table.yaml --device cpu --json --set 'expect=[val_loss < 100 * published]'
    json_holds '.run == "out/0002" and .resumed_from_step == 9 and .published and .warnings == []'
    sed 's/,[^,]*$//' out/0002/history.csv | as_recorded history
    predicts_as_recorded out resumed
}

@test "version 2: a model's ranges and the hashes of its training rows are still understood" {
    copy_format 2
    printf 'time,quarter,level,rain\n2023-10-24 00:00 CEST,2021Q1,9000,1\n' >odd.csv
    succeeds predict out odd.csv
    stderr_has "column 'level' has 1 value far outside the 0 to 20.5 that training saw"
    fits table.yaml --set data.split_seed=1 --set 'expect=[val_loss < 100 * published]' --json
    json_holds 'any(.warnings[]; contains("trained on"))'
}

@test "members: model files predict and explain as recorded, and an interrupted run resumes" {
    cp -a "$ROOT/tests/fixtures/members/." .
    predicts_as_recorded models/quantiles.h5 quantiles
    succeeds predict out table.csv --device cpu --explain
    as_recorded published <<<"$output"
    fits table.yaml --device cpu --json
    json_holds '.run == "out/0002" and .resumed_from_step > 0 and .published and .warnings == []'
    predicts_as_recorded out resumed
}

@test "forecast: a model forecasts as recorded, and an interrupted run resumes" {
    cp -a "$ROOT/tests/fixtures/forecast/." .
    succeeds predict out table.csv --device cpu --last
    as_recorded published <<<"$output"
    fits sales.yaml --device cpu --json
    json_holds '.run == "out/0002" and .resumed_from_step > 0 and .published'
    succeeds predict out table.csv --device cpu --last
    as_recorded resumed <<<"$output"
}

@test "subwords: a model splits and joins words as recorded" {
    cp -a "$ROOT/tests/fixtures/subwords/." .
    predicts_as_recorded model.h5 published
}
