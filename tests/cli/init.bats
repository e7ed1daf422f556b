#!/usr/bin/env bats
# trainer init: what it makes of synthetic data, and that its configs train as they are.
# shellcheck disable=SC2016 # dollar signs are awk's, or part of a column's name
# shellcheck disable=SC2154 # bats's `run` sets status, output and stderr
load helpers

SAMPLES=$ROOT/data/samples

# table FILE ROWS HEADER AWK: a row for each i from 1, in which a, b and c are fresh uniform numbers.
table() {
    awk -v rows="$2" -v OFS=, 'function uniform() { state = state * 16807 % 2147483647; return state / 2147483647 }
        BEGIN { state = 20011; for (i = 1; i <= rows; i++) { a = uniform(); b = uniform(); c = uniform(); '"$4"' } }' |
        cat <(printf '%s\n' "$3") - >"$1"
}

# dataset FILE NAME CLASS BITS 'SIZE...': adds the numbers on stdin to an HDF5 file.
dataset() {
    cat >values.txt
    printf 'PATH %s\nINPUT-CLASS TEXT%s\nRANK %d\nDIMENSION-SIZES %s\nOUTPUT-CLASS %s\nOUTPUT-SIZE %d\n' \
        "$2" "$3" "$(wc -w <<<"$5")" "$5" "$3" "$4" >layout.txt
    h5import values.txt -c layout.txt -o "$1"
}

starts() {
    succeeds init "$@"
    printf '%s\n' "$output" >model.yaml
}

# trains_to FILTER [EPOCHS]: the filter is true of the metrics of model.yaml.
trains_to() {
    succeeds fit --threads 1 --quiet --json --set "training.epochs=${2:-30}"
    json_holds ".metrics | $1"
}

@test "a table: init, fit, eval and predict, with no warning on the way" {
    write_table table.csv
    cut -d, -f1-5 table.csv >classes.csv
    starts classes.csv --target class --strict
    stdout_has "split: stratified"
    ((${#lines[@]} <= 26)) || fail "that is not short"
    succeeds fit --strict --quiet --threads 1
    succeeds eval --expect 'accuracy >= 0.9'
    cut -d, -f2-4 table.csv >new.csv
    succeeds predict model.yaml new.csv --strict
    [[ ${#lines[@]} == 201 && ${lines[0]} == class,class.high,class.low ]] || fail "not a class for each row"
}

@test "identifiers and columns with nothing to learn are left out, each with its reason" {
    table t.csv 300 ',customerID,serial,lap,code,site,note,remark,store_id,hour,paid,x,y' '
        print i - 1, i * 7919 % 10007, 3 * i + int(2 * a), i % 100, "k" i * 31 % 307, "north", "", "said " i " times",
              int(4 * a), int(24 * b), int(1000 * c * b), c, 5 * c + a'
    succeeds init t.csv --target y --json --strict
    json_holds '.left_out == {
        column_1: "merely counts the rows", customerID: "is an identifier",
        serial: "grows from row to row, like a serial number", lap: "merely counts the rows",
        code: "is an identifier, or text that seldom repeats", site: "is always the same", note: "is empty",
        remark: "is a name or a remark"}'
    jq -r .config <<<"$output" >model.yaml
    succeeds check --json --strict
    json_holds '(.columns | map_values(.type)) ==
        {store_id: "category", hour: "category", paid: "number", x: "number", y: "number"}'
}

@test "a count is kept when there is nothing else, and an identifier is not" {
    table t.csv 150 x,y 'print i, sin(i / 40) + a / 2'
    starts t.csv --target y
    trains_to '.val_r2 > 0.7'
    sed -i '1s/x/id/' t.csv
    exits 3 init t.csv --target y
    stderr_has "no column to learn 'y' from; 'id' is an identifier"
}

@test "a target in another form is left out with a warning" {
    table t.csv 200 x,log_y,y,flag,word 'print a, log(1 + b), 1 + b, (c > 0.5), (c > 0.5 ? "yes" : "no")'
    starts t.csv --target y
    stderr_has "column 'log_y' gives the target away"
    succeeds check --json
    json_holds '.columns | has("x") and (has("log_y") | not)'
    succeeds init t.csv --target word --json
    json_holds '.left_out == {flag: "is the target in another form"} and .giveaways == .left_out'
    exits 2 init t.csv --target word --strict
}

@test "the terms of a sum, difference or product are left out" {
    table t.csv 200 x,p,q,sum,gap,product 'p = int(90 * a); q = int(50 * b); print c, p, q, p + q, q - p, p * q'
    for pair in 'sum:p + q' 'gap:q - p' 'product:p * q'; do
        cut -d, -f1-3,"$(head -1 t.csv | tr , '\n' | grep -nx "${pair%:*}" | cut -d: -f1)" t.csv >one.csv
        succeeds init one.csv --target "${pair%:*}" --json
        json_holds "(.left_out | keys) == [\"p\", \"q\"] and (.left_out.p | endswith(\"${pair#*:}\"))"
    done
    cut -d, -f2-4 t.csv >one.csv
    succeeds init one.csv --target sum --json
    json_holds '.left_out == {} and (.giveaways | keys) == ["p", "q"]'
}

@test "a column that all but settles the target stays in, with a warning and a line to uncomment" {
    table t.csv 300 x,refund,left 'print a, (b > 0.7 ? c : ""), (b > 0.7 ? "yes" : "no")'
    starts t.csv --target left
    stderr_has "column 'refund' gives the target away"
    succeeds check --json
    json_holds '.columns | has("refund")'
    sed -i 's/# - refund/- refund/' model.yaml
    succeeds check --json
    json_holds '.columns | has("refund") | not'
}

@test "honest columns are not accused, even in a file that is sorted by its target" {
    table t.csv 400 strong,weak,coin,group,y 'y = i > 200; print y + 1.3 * a, y + 9 * b, (c > 0.5), "g" int(40 * c), y'
    succeeds init t.csv --target y --json --strict
    json_holds '.giveaways == {} and .left_out == {}'
}

@test "odd names come out as YAML that reads back the same" {
    local names=('a: b' '#x' 'say "hi"' '${HOME}' '$$' 'null' 'No' '1e3' '[x], {y}' '- z' '*' "it's" 'back\slash'
        'größe 温度' $'two\nlines' $'tab\there' $'\e[31mred' $'line\xe2\x80\xa8mark' '<<' '? k')
    local header=x name
    for name in "${names[@]}"; do
        header+=",\"${name//\"/\"\"}\""
    done
    table 'my $data: #1.csv' 60 "$header" "printf \"%f\", a; for (k = 0; k < ${#names[@]}; k++) printf \",%d\", (uniform() > 0.5); print \"\""
    for name in 'a: b' '${HOME}' null $'two\nlines' $'\e[31mred' '<<'; do
        starts 'my $data: #1.csv' --target "$name"
        [[ $output != *$'\e'* ]] || fail "an escape character got through"
        trainer check --json --quiet >check.json
        jq -e --arg name "$name" '.columns[$name].role == "target"' check.json || fail "not the target: $name"
    done
    table t.csv 60 "$header,y" "printf \"%f\", a; for (k = 0; k < ${#names[@]}; k++) printf \",7\"; print \"\", b"
    starts t.csv --target y
    succeeds check --json --strict
    json_holds '.columns | keys == ["x", "y"]'
}

@test "numbers are classes if they look like labels, and --as has the last word" {
    table t.csv 200 x,digit,stars,label 'print a, int(4 * b), 3 + int(5 * c), 10 * int(3 * uniform())'
    for expected in digit:category stars:number label:category 'digit --as number:number' 'stars --as category:category'; do
        # shellcheck disable=SC2086 # the words before the colon are arguments
        starts t.csv --target ${expected%:*}
        succeeds check --json
        json_holds ".columns[] | select(.role == \"target\") | .type == \"${expected#*:}\""
    done
}

@test "words and stock numbers that stand for gaps are noticed, but not a true -99" {
    table t.csv 200 x,z,y 'print (i % 40 ? a : "n.a"), (i % 9 ? b : -999), a + b + c'
    starts t.csv --target y
    stdout_has 'csv: {missing: [n.a, -999]}'
    stderr_has "'-999' is taken to mean no value"
    table t.csv 200 x,y 'print -90 - int(20 * a), a + b'
    starts t.csv --target y --strict
    stdout_lacks missing
}

@test "--set says how to read the file, and goes into the config" {
    table t.csv 100 '0.5,low' 'print a, (a + b > 1 ? "high" : "low") (i == 50 ? ",stray" : "")'
    exits 3 init t.csv --target size --set 'data.csv.names=[x, size]'
    stderr_has "t.csv:51:"
    stderr_has "--set KEY=VALUE"
    starts t.csv --target size --set 'data.csv.names=[x, size]' --set data.bad_rows=skip
    succeeds check --json
    json_holds '.rows.train + .rows.validation == 100'
    exits 2 init t.csv --target size --set training.epochs=3
    stderr_has "only data.csv, data.bad_rows and data.database"
}

@test "a time series: the order and the series are found, and the forecast beats the last value" {
    table t.csv 480 city,day,calendar,level '
        n = i * 7 % 480; day = n % 240
        printf "%s,2021-W%02d-%d,%f,%f\n", n < 240 ? "Oslo" : "Rome", day / 7 + 1, day % 7 + 1, b, sin(day) + a / 10'
    starts t.csv --target level --window 6 --strict
    stdout_has "order_by: day"
    stdout_has "series: city"
    stdout_has "calendar_: {type: datetime, from: day, parts: [weekday]"
    trains_to '.val_rmse < 0.2' # the last value gives 0.68
    sed -i 's/horizon: 1/horizon: 3/' model.yaml
    trains_to '.val_rmse < 1' 2
    succeeds predict model.yaml t.csv --last
    [[ ${#lines[@]} == 7 && ${lines[0]} == city,origin,step,level ]] || fail "not three steps for each city"
}

@test "a time series with no dates goes by a time column, or else by the file's order" {
    table t.csv 200 unit,t,hour,v 'print i % 4 + 1, int((i - 1) / 4), int(24 * b), (i % 30 ? a : "")'
    starts t.csv --target v --window 5
    stdout_has "order_by: t"
    stdout_has "series: unit"
    stdout_has "v: {type: number, fill: previous}"
    table t.csv 240 day,hour,v 'print "2021-03-" int((i + 23) / 24) + 10, (i - 1) % 24, a'
    starts t.csv --target v --window 5 --strict
    stdout_has "order_by: [day, hour]"
    stdout_lacks "series:"
    table t.csv 200 patient,v 'print "p" int(i / 51), a'
    starts t.csv --target v --window 5 --strict
    stdout_has "series: patient"
}

@test "a folder of images needs no --target; one of splits is refused" {
    mkdir photos && cp -r "$SAMPLES"/signs/video? photos
    starts photos
    stdout_has conv2d
    trains_to 'has("val_accuracy")' 1
    succeeds predict model.yaml photos/video2
    [[ ${#lines[@]} == 8 && ${lines[0]} == label,label.video1,* ]] || fail "not a class for each image"
    mv photos/video1 photos/train && mv photos/video2 photos/test
    exits 2 init photos
    stderr_has "name photos/train"
}

@test "a table with images, sentences and numbers gets a branch for each" {
    cp -r "$SAMPLES/signs/video1" .
    table t.csv 120 photo,review,x,y '
        print "video1/" i % 11 + 1 ".png", "it was on day " i " a very " (a > 0.5 ? "good" : "bad") " one", b, (a > 0.5)'
    starts t.csv --target y
    stdout_has "concatenate: {from: [features_1, features_2, features_3]}"
    trains_to '.val_accuracy > 0.9' 12
}

@test "sentences become sentences" {
    starts "{en: $SAMPLES/weather.en, de: $SAMPLES/weather.de}" --target de
    stdout_has decoder
    succeeds check --json
    json_holds '.columns.en.type == "text" and .columns.de.type == "text"'
}

@test "long sentences get a decoder that can finish them" {
    awk 'BEGIN { for (i = 0; i < 320; i++) { for (k = 0; k < 120; k++) printf "w%d ", (i + k * k) % 331; print "." } }' >long.txt
    for recipe in --strict --quick; do
        starts '{en: long.txt, de: long.txt}' --target de --strict $recipe
        [[ $output == *decoder*"max_length: 400"* ]] || fail "the decoder stops short"
    done
}

@test "sentences without spaces are sentences" {
    local characters=(今 天 气 很 好 下 雨 风 明 日) i
    for ((i = 100; i < 200; i++)); do
        echo "on day $i it rains" >>pairs.en
        echo "第${characters[i / 10 % 10]}${characters[i % 10]}天会下雨" >>pairs.zh
    done
    for target in en zh; do
        starts '{en: pairs.en, zh: pairs.zh}' --target $target
        stdout_has "zh: {type: text, tokenize: char"
        stdout_has decoder
    done
}

@test "arrays from two files: pictures and their areas" {
    starts "{picture: '$SAMPLES/discs.h5:/pictures', area: $SAMPLES/disc_areas.npy}" --target area
    stdout_has "divide: 255"
    trains_to '.val_r2 > 0.8' 5
}

@test "HDF5: a vector, a sequence, a grey picture and one with channels first all learn" {
    awk 'BEGIN { for (i = 0; i < 90; i++) for (k = 0; k < 192; k++) print (i * 31 + k * k) % 50 + 150 * (int(k / 8) % 3 == i % 3) }' >cells.txt
    for layout in '192:dense' '48 4:conv1d' '8 24:conv2d' '2 8 12:permute'; do
        rm -f d.h5
        dataset d.h5 x UIN 8 "90 ${layout%:*}" <cells.txt
        seq 0 89 | awk '{ print $1 % 3 }' | dataset d.h5 y IN 32 '90 1'
        seq 7 | dataset d.h5 other IN 32 7
        starts d.h5 --target y --strict
        [[ $output == *$'model:\n  - '"${layout#*:}"* ]] || fail "it does not start with ${layout#*:}"
        trains_to '.val_accuracy > 0.9' 10
    done
}

@test "HDF5: one-hot rows are classes" {
    seq 0 239 | awk '{ print 1000 * (int($1 / 2) % 3) + $1 }' | dataset d.h5 x FP 32 '120 2'
    seq 0 359 | awk '{ print (int($1 / 3) % 3 == $1 % 3) }' | dataset d.h5 y FP 32 '120 3'
    starts d.h5 --target y
    stdout_has "scale: standard"
    stdout_has softmax
    trains_to '.val_accuracy > 0.9'
}

@test "a config that is saved in another folder still finds its data" {
    write_table table.csv
    mkdir jobs
    trainer init table.csv --target colour >jobs/model.yaml
    trainer init table.csv --target colour >model.yaml
    succeeds check jobs/model.yaml
    grep -q 'train: table.csv ' model.yaml
}

@test "what cannot be a target, or is not there, is named" {
    table t.csv 50 name,day,same,x 'print "n" i, "2020-01-" i % 9 + 10, 1, a'
    for pair in 'name:a class of its own' 'day:holds dates' 'same:the same in every row' "nmae:did you mean 'name'?"; do
        exits 3 init t.csv --target "${pair%%:*}"
        stderr_has "${pair#*:}"
        stdout_is
    done
    exits 3 init t.csv --target name --as number
    exits 3 init absent.csv --target x
    exits 2 init t.csv
    stderr_has "--target"
    exits 2 init t.csv --target x --window 0
    exits 2 init - --target x <t.csv
    head -5 t.csv >few.csv
    exits 3 init few.csv --target x
    stderr_has "at least 10"
}

@test "a config that would not train is printed with the reason, and exit 3" {
    table t.csv 100 x,y 'print (i == 70 ? "1x" : a), b'
    exits 3 init t.csv --target y
    stderr_has "t.csv:71: column 'x' is a number, but this row has '1x'"
    stdout_has "target: y"
}

@test "a table's repeated ids get target statistics, whether they are words or numbers" {
    table t.csv 6000 user,item_id,x,y 'user = int(1500 * a); item = int(300 * b)
        print "u" user, 7 * item, c, (user * 7919 % 13 > 6) + (item * 31 % 7 > 3) + c'
    starts t.csv --target y
    stdout_has "user: {type: category, encode: target"
    stdout_has "item_id: {type: category, encode: target"
    trains_to '.val_r2 > 0.75' 3
    starts t.csv --target y --quick
    [[ $output != *folds* && $output != *"encode: target"* ]] || fail "that is not the small model"
}

@test "a month and a day that together name a date form a pair, and a smooth product does not" {
    table t.csv 6000 m,d,smooth,dated 'm = int(12 * a); d = int(30 * b); print m, d, m * d + c, (31 * m + d) ^ 2 % 17 + c'
    cut -d, -f1-3 t.csv >smooth.csv
    starts smooth.csv --target smooth
    [[ $output != *"encode: target"* ]] || fail "a network learns that by itself"
    cut -d, -f1,2,4 t.csv >dated.csv
    starts dated.csv --target dated
    stdout_has "d_value: {type: category, from: d, encode: target, pairs: true}"
    trains_to '.val_r2 > 0.9' 4
}

@test "an id pairs with the column that it has a taste for, and with none where the target is noise" {
    table t.csv 3000 user,genre,screen,region,rating,coin 'user = int(100 * a); genre = int(3 * b)
        print "u" user, "g" genre, (c < 0.5 ? "tv" : "phone"), "r" user % 5,
            (user * 7 + genre) ^ 2 % 11 + user % 4 + 3 * (c < 0.5) + uniform(), (uniform() < 0.5 ? "heads" : "tails")'
    cut -d, -f1-5 t.csv >ratings.csv
    starts ratings.csv --target rating
    stdout_has "genre_value: {type: category, from: genre, encode: target, pairs: true}"
    [[ $output != *screen_value* && $output != *region_value* ]] || fail "they tell nothing more with the user"
    trains_to '.val_r2 > 0.8' 3
    cut -d, -f1-4,6 t.csv >noise.csv
    starts noise.csv --target coin
    [[ $output != *_value* ]] || fail "noise has no pairs"
    trains_to '.val_auc - 0.5 | fabs < 0.04' 3
}

@test "a pair is found behind forty columns of few values" {
    table t.csv 3000 "$(seq -s, -f x%g 40),m,d,y" 'for (k = 0; k < 40; k++) printf "%d,", 4 * uniform()
        m = int(12 * a); d = int(28 * b); print m, d, (m * 28 + d) ^ 2 % 13 + c'
    starts t.csv --target y
    stdout_has "d_value: {type: category, from: d, encode: target, pairs: true}"
}

@test "a number whose values tell two classes apart is found, whichever class comes first" {
    table t.csv 2000 tariff,x,y 'tariff = int(60 * a)
        print tariff + 0.5, b, (c < 0.4 ? "a" : tariff ^ 2 % 7 < 2 ? "b" : "c")'
    for order in -s -r; do
        { head -1 t.csv && tail -n +2 t.csv | sort -t, -k3 "$order"; } >sorted.csv
        starts sorted.csv --target y
        stdout_has "tariff_value"
    done
}

@test "a table's dates give their weekday though they are far apart, unless they are weekly or monthly" {
    # dates STEP: 150 dates, that many days apart.
    dates() {
        seq -f "2015-01-01 +%g days" 0 "$1" $((149 * $1)) | date -u -f - +%F,%u.5 | cat <(echo day,y) - >t.csv
    }
    dates 10
    starts t.csv --target y
    stdout_has "parts: [time, month, weekday]"
    dates 7
    sed -i '2~2s/$/1/' t.csv
    starts t.csv --target y
    stdout_has "parts: [time, month]"
    table t.csv 200 month,x,y 'print "2018-0" 1 + int(3 * a) "-01", b, b + c'
    starts t.csv --target y
    stdout_has "parts: [time]"
}

@test "the curves of many numbers take smaller steps, and their columns are dropped at random" {
    table t.csv 200 "$(seq -s, -f x%g 32),y" 'for (k = 0; k < 31; k++) printf "%f,", uniform(); print a, a + b'
    starts t.csv --target y
    stdout_has "learning_rate_factor: 0.25}"
    stdout_has "sparsity: 0.15, dropout: 0.15"
    succeeds check
    cut -d, -f25- t.csv >narrow.csv
    starts narrow.csv --target y
    [[ $(grep number_embedding model.yaml) != *factor* && $(grep column_scale model.yaml) != *dropout* ]] ||
        fail "eight numbers need neither"
}

@test "two flags that only tell the target together are found among sixty of no use" {
    table t.csv 500 "$(seq -s, -f x%g 62),y" \
        'for (k = 0; k < 60; k++) printf "%d,", (uniform() < 0.5); print (a < 0.5), (b < 0.5), ((a < 0.5) != (b < 0.5))'
    starts t.csv --target y
    trains_to '.val_auc > 0.99' 100
}

@test "a table with a column of short text keeps the recipe, and the text gets a branch" {
    table t.csv 400 name,x,y 'print (a < 0.5 ? "Dr" : "Sir") " n" i, b, (a < 0.5) + b + c / 9'
    starts t.csv --target y
    stdout_has "number_embedding"
    stdout_has "name: {type: text"
    trains_to '.val_r2 > 0.9' 10
}

@test "numbers with a unit get a warning, whether they pass for words, keys or identifiers" {
    table t.csv 600 width,rain,mass,seat,y 'print int(9000 * a) / 10 " mm", int(50 * b) / 10 " mm", int(9000 * c) / 10 "kg",
        int(200 * c) "A", 9 * a + b'
    succeeds init t.csv --target y
    for name in width rain mass; do
        stderr_has "column '$name' looks numeric"
    done
    [[ $stderr != *seat* ]] || fail "a seat is no amount"
}
