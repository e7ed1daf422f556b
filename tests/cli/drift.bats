#!/usr/bin/env bats
# trainer drift. tests/interop/test_drift.py checks its figures against NumPy.
load helpers
load fit_helpers

# write_orders FILE ROWS SEED FIRST: `n`, `stamp`, `day` and `buyer` go on from row FIRST, and the rest stay alike.
write_orders() {
    awk -v rows="$2" -v state="$3" -v first="$4" 'function draw() { return (state = state * 16807 % 2147483647) / 2147483647 }
    BEGIN {
        print "n,stamp,day,buyer,price,colour,size,note,y"
        for (i = 0; i < 9; i++) draw()
        split("red green blue", colours)
        for (i = first; i < first + rows; i++) {
            printf "%d,%d,%d-%02d-15,b%d,", 3 * i, 1700000000 + 60 * int(i / 2), 2000 + i / 120, i / 10 % 12 + 1, i
            printf "%.2f,%s,%d,%s,%.2f\n", 10 * draw(), colours[int(3 * draw()) + 1], 1 + 4 * draw(), (draw() < 0.5 ? "" : 1), draw()
        }
    }' >"$1"
}

# change COLUMN EXPRESSION [CONDITION]: new.csv, with that column replaced, as changed.csv.
change() {
    awk -F, -v OFS=, "NR == 1 { for (i = 1; i <= NF; i++) if (\$i == \"$1\") at = i } NR > 1 && ${3:-1} { \$at = $2 } 1" \
        new.csv >changed.csv
}

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    write_orders old.csv 1000 1 0
    write_orders new.csv 400 2 1000
    cat >model.yaml <<'YAML'
data:
  train: old.csv
  input: [n, stamp, day, buyer, price, colour, size, note, twice]
  target: y
  columns: {buyer: {type: category, encode: target}, size: category, twice: {formula: 2 * price}}
model: [dense: 4, dense: auto]
training: {folds: 2, max_steps: 1}
YAML
    trainer fit --output out --threads 1 --quiet 2>/dev/null
}

setup() {
    common_setup
    cp "$BATS_FILE_TMPDIR"/{out/model.h5,old.csv,new.csv} .
}

@test "later rows of the same kind pass without targets, though their dates, counters and ids are all new" {
    cut -d, -f1-8 new.csv >unlabelled.csv
    succeeds drift model.h5 - --json --strict --expect 'psi <= 0.1' --expect 'unseen == 0' <unlabelled.csv
    json_holds '.rows == 400 and .metrics.psi == 0 and .metrics.out_of_range < 0.01 and all(.expect[]; .met)'
    json_holds '.columns | map_values(.compared) == {n: "gaps", stamp: "gaps", day: "gaps", buyer: "gaps",
        price: "values", colour: "classes", size: "classes", note: "values"}'
    json_holds '.metrics.missing == .columns.note.missing and .metrics.missing > 0.4 and .metrics.missing_rise < 0.1'
    succeeds drift model.h5 old.csv --json
    json_holds 'all(.columns[]; .raw_psi == 0 and .out_of_range == 0 and .unseen == 0)'
}

@test "a change of unit fails the gate, which names the column" {
    change price "100 * \$at + 11"
    exits 4 drift model.h5 changed.csv --expect 'psi <= 0.25' --expect 'colour.psi <= 0.25'
    stdout_has "100.0% of rows, was 10.0%"
    stdout_has "met: colour.psi <= 0.25"
    stderr_has "; psi of 'price'"
    succeeds drift model.h5 changed.csv --json
    json_holds '.columns.price.out_of_range == 1 and .metrics.psi == .columns.price.psi and .metrics.psi > 5'
    succeeds drift model.h5 changed.csv --expect 'psi <= 0.25' --ignore price --quiet
    stdout_is ""
}

@test "gaps and new classes are counted, and another spelling of a class is neither" {
    change colour '(NR % 4 == 0 ? "N/A" : "pink")' 'NR % 2 == 0'
    succeeds drift model.h5 changed.csv --json
    json_holds '.columns.colour | .missing == 0.25 and .missing_rise == 0.25 and .unseen == 0.25 and .psi > 1'
    change size "\" \" \$at \".0\""
    succeeds drift model.h5 changed.csv --json
    json_holds '.columns.size | .unseen == 0 and .psi == 0'
}

@test "a column that always moves still fails when it goes empty or changes its type" {
    change day '""'
    exits 4 drift model.h5 changed.csv --json --expect 'psi <= 0.25'
    json_holds '.columns.day.missing == 1'
    for column in day n price; do
        change $column '"soon"' 'NR % 2 == 0'
        exits 4 drift model.h5 changed.csv --json --expect 'psi <= 0.25'
        json_holds ".columns.$column | .unseen == 0.5 and .missing == 0"
        json_holds '.metrics.unusable == 0.5 and ([.columns[] | select(.psi > 0)] | length) == 1'
    done
}

@test "a constant that takes another value shows, even a lower one" {
    change note '0' "\$at == 1"
    exits 4 drift model.h5 changed.csv --expect 'note.psi <= 0.25'
    stdout_has "below 1: "
}

@test "a few rows fail only for more than chance, and say so" {
    head -n 13 new.csv >few.csv
    succeeds drift model.h5 few.csv --json --expect 'psi <= 0.25'
    json_holds '.columns.price | .psi == 0 and .raw_psi > 0.25 and .raw_psi < .chance_psi'
    json_holds '.warnings[0] | startswith("with 12 rows")'
    exits 4 drift model.h5 few.csv --expect 'rows >= 100'
    change price 50
    head -n 31 changed.csv >few.csv
    exits 4 drift model.h5 few.csv --expect 'psi <= 0.25'
}

@test "a missing column, no rows, and mistakes in the rules are errors" {
    cut -d, -f1-4,6- new.csv >lacking.csv
    exits 3 drift model.h5 lacking.csv
    stderr_has "'price'"
    head -n 1 new.csv >empty.csv
    exits 3 drift model.h5 empty.csv --expect 'psi <= 0.25'
    stderr_has "no rows"
    exits 2 drift model.h5 absent.csv --expect 'prize.psi <= 0.25'
    stderr_has "did you mean 'price.psi'?"
    exits 2 drift model.h5 new.csv --expect 'missing <= 5'
    stderr_has "write 5% as 0.05"
    exits 2 drift model.h5 new.csv --expect 'psi <= published'
    exits 2 drift model.h5 new.csv --ignore n,stamp,day,buyer,price,colour,size,note
    stderr_has "leaves no column"
    exits 2 drift model.h5 new.csv --ignore color
    stderr_has "did you mean 'colour'?"
}

@test "an older model says that it has no profile, a damaged one is refused, and an int8 one keeps it" {
    exits 3 drift "$ROOT/tests/fixtures/format-2/models/indices.h5" "$ROOT/tests/fixtures/format-2/table.csv"
    stderr_has "has no profile of its training data"
    trainer quantize model.h5 --metric loss --tolerance 'absolute: 100' -o int8.h5 --threads 1 --quiet
    diff <(trainer drift int8.h5 new.csv --json | jq .columns) <(trainer drift model.h5 new.csv --json | jq .columns)
    alter_weight model.h5 profile
    exits 3 drift model.h5 new.csv
    stderr_has profile
}

@test "a year moves, but an amount by which the table is sorted is compared" {
    write_years() {
        awk -v year="$1" -v least="$2" 'BEGIN {
            print "year,area,y"
            for (i = 0; i < 200; i++) printf "%d,%d,%d\n", year + i / 50, least + i / 3, i % 7
        }'
    }
    write_years 2010 40 >old.csv
    write_years 2014 400 >new.csv
    echo '{data: {train: old.csv, target: y}, model: [dense: auto], training: {max_steps: 1}}' >model.yaml
    fits
    succeeds drift out new.csv --json
    json_holds '.columns.year.psi == 0 and .columns.area.psi > 1'
}

@test "held-out rows are not in the profile" {
    change price 50
    tail -n +2 changed.csv | cat old.csv - >both.csv
    echo '{data: {train: both.csv, input: price, target: y, split: ordered, validation: 400},
           model: [dense: auto], training: {max_steps: 1}}' >model.yaml
    fits
    succeeds drift out changed.csv --json
    json_holds '.metrics.out_of_range == 1'
}

@test "text goes by its length and its new words, and arrays by their mean" {
    write_notes() {
        awk -v word="$1" -v level="$2" 'BEGIN {
            print "words,signal,y"
            for (i = 0; i < 200; i++) printf "%s w%d,%.1f 1 2,%d\n", word, i % 20, level + i % 10 / 10, i % 7
        }'
    }
    write_notes the 0 >old.csv
    echo '{data: {train: old.csv, input: {words: words, signal: signal}, target: y,
                  columns: {words: text, signal: {type: array, shape: [3]}}},
           model: [embedding: {from: words, units: 2}, global_average_pool: {name: pooled},
                   concatenate: {from: [pooled, signal]}, dense: auto], training: {max_steps: 1}}' >model.yaml
    fits
    write_notes dér 0 >new.csv
    succeeds drift out new.csv --json
    json_holds '.metrics.psi == 0 and .columns.words.unseen == 0.5'
    write_notes longer 5 >new.csv
    succeeds drift out new.csv --json
    json_holds '[.columns.words, .columns.signal] | all(.psi > 1 and .out_of_range == 1) and map(.compared) == ["length", "mean"]'
}

@test "images go by their brightness, and one that cannot be read is unseen" {
    cp "$ROOT"/data/samples/signs/video1/{1,2,3,10}.png .
    printf 'image,y\n1.png,1\n2.png,2\n3.png,3\n10.png,4\n' >old.csv
    echo '{data: {train: old.csv, target: y, columns: {image: {type: image, size: 4}}},
           model: [flatten, dense: auto], training: {max_steps: 1}}' >model.yaml
    fits
    cp "$ROOT/tests/fixtures/format-2/pictures/6.png" 2.png
    echo broken >1.png
    succeeds drift out old.csv --json
    json_holds '.columns.image | .compared == "mean" and .unseen == 0.25 and .out_of_range == 0.25'
}

@test "a forecast's clock and level may move, and the plan for its horizon is no gap" {
    write_sales() {
        awk -v first="$1" -v planned="$2" 'BEGIN {
            print "shop,t,price,sales"
            for (shop = 0; shop < 2; shop++)
                for (i = 0; i < 100 + planned; i++) printf "s%d,%d,%d,%s\n", shop, first + i, i % 5, (i < 100 ? first + i : "")
        }'
    }
    write_sales 0 0 >old.csv
    write_sales 500 4 >new.csv
    echo '{data: {train: old.csv, target: sales, validation: 10,
                  window: {length: 8, horizon: 4, series: shop, order_by: t, every: 1, known: price, normalize: true}},
           model: [flatten, dense: auto], training: {max_steps: 1}}' >model.yaml
    fits
    succeeds drift out new.csv --json
    json_holds '.rows == 200 and (.metrics | del(.rows) | all(. == 0)) and .columns.sales.compared == "gaps"'
    json_holds '.columns.shop.compared == "classes"'
    sed 's/^s1/s9/' new.csv >renamed.csv
    succeeds drift out renamed.csv --json
    json_holds '.columns.shop | .unseen == 0.5 and .psi > 1'
    exits 4 drift out renamed.csv --expect 'unseen <= 0.05'
    stderr_has shop
}

@test "series that are bound to be new are no drift" {
    write_runs() {
        awk -v name="$1" 'BEGIN { print "run,x,y"; for (i = 0; i < 200; i++) print name int(i / 20) "," i % 7 "," i % 5 }'
    }
    write_runs a >old.csv
    write_runs b >new.csv
    echo '{data: {train: old.csv, target: y, input: x, window: {length: 4, horizon: 0, series: run}},
           model: [flatten, dense: auto], training: {max_steps: 1}}' >model.yaml
    fits
    succeeds drift out new.csv --json
    json_holds '.columns.run | .compared == "gaps" and .unseen == 0 and .psi == 0'
}

@test "a source beyond the memory limit gives the same figures" {
    awk 'NR == 1 { print; next } { for (i = 0; i < 500; i++) print }' new.csv >long.csv
    succeeds drift model.h5 long.csv --json --threads 1 --set memory_limit=48MiB
    json_holds '.rows == 200000'
    local figures='.columns | map_values([.missing, .unseen, .out_of_range, .raw_psi])'
    diff <(jq -S "$figures" <<<"$output") <(trainer drift model.h5 new.csv --json | jq -S "$figures")
}
