#!/usr/bin/env bats
# trainer predict from a pipe, and as JSON Lines.
# shellcheck disable=SC2154,SC2034 # bats's `run` sets output and stderr, and the helpers read them
load helpers

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    write_classifier
    trainer fit --quiet --threads 1 --set training.epochs=3
}

setup() {
    common_setup
    MODEL=$BATS_FILE_TMPDIR/runs/model
}

# converse FLAG...: starts predict, which reads descriptor 5 and writes to 6.
converse() {
    mkfifo rows answers
    "$TRAINER" predict "$MODEL" - "$@" <rows >answers 2>messages 3>&- &
    PREDICTOR=$!
    exec 5>rows 6<answers
}

# hears PATTERN: the next line, while the input is still open.
hears() {
    read -r -t 60 output <&6
    # shellcheck disable=SC2053 # it is a pattern
    [[ $output == $1 ]] || fail "not $1"
}

hang_up() {
    exec 5>&-
    wait "$PREDICTOR"
    stderr=$(<messages)
}

# slowly FILE: it pauses after two lines, so that its reader cannot wait for the end.
slowly() {
    head -n 2 "$1"
    sleep 0.5
    tail -n +3 "$1"
}

@test "each row of CSV is answered before the next is sent" {
    converse --keep id
    printf 'id;a;b;colour\nx;9,5;1;red\n' >&5
    hears id,class,class.high,class.low
    hears 'x,high,*'
    printf 'y;oops;1;red\n"two\n' >&5
    hears 'y,,,'
    printf 'lines";1,5;9;red\n' >&5
    hears '"two'
    hears 'lines",low,*'
    hang_up
    stderr_has "standard input:3: column 'a' is a number, but this row has 'oops'"
}

@test "so is each row of JSON Lines" {
    converse --format jsonl
    echo '{"a": 9, "b": 1, "colour": "red"}' >&5
    hears '{"class": "high", "class.high": 0.*, "class.low": *}'
    echo '{"a": ' >&5
    hears '{"error": "the JSON ends too soon"}'
    printf '\n{"a": 1, "b": 9}' >&5
    hang_up
    hears '{"class": "low", *'
    exits 2 predict "$MODEL" - --strict < <(echo '{"a": 9, "b": 1, "color": "red"}')
    stderr_has "no key 'colour'"
}

@test "objects that span lines are read as a file's, and one without the model's columns is no row" {
    printf '%s\n' '{"a": 9, "b": 1, "colour": "red"}' '{"a": 1, "b": 9, "colour": "blue"}' >rows.jsonl
    succeeds predict "$MODEL" - < <(jq . rows.jsonl)
    stdout_is "$(trainer predict "$MODEL" rows.jsonl --quiet)"
    succeeds predict "$MODEL" - < <(sed 's/,/, \r\n/g' rows.jsonl)
    stdout_is "$(trainer predict "$MODEL" rows.jsonl --quiet)"
    exits 3 predict "$MODEL" - < <(jq -sc '{rows: .}' rows.jsonl)
    stderr_has "standard input:1: the row has none of the model's columns, such as 'a'"
}

@test "a slow pipe gets the answers of a file, however it is saved" {
    write_table rows.csv 300
    trainer predict "$MODEL" rows.csv --keep id --threshold 0.9 >expected.csv
    gzip -k rows.csv
    sed '1i A title' rows.csv >titled.csv
    for file in rows.csv rows.csv.gz titled.csv; do
        slowly $file | trainer predict "$MODEL" - --keep id --threshold 0.9 | paste -d, - expected.csv |
            awk -F, '$1 != $5 || $2 != $6 || NR > 1 && ($3 - $7) ^ 2 > 1e-10 { exit 1 } END { exit NR != 301 }'
    done
}

@test "JSON Lines has the fields of the CSV, and an error for a row that cannot be used" {
    printf 'id,a,b,colour\n=x,9,1,red\ny,oops,1,red\n' >rows.csv
    succeeds predict "$MODEL" rows.csv --keep id -o answers.jsonl
    succeeds predict "$MODEL" rows.csv --keep id --format jsonl
    stdout_is "$(<answers.jsonl)"
    output=$(jq -s . answers.jsonl)
    json_holds ".[0].id == \"=x\" and .[0].\"class.high\" == $(trainer predict "$MODEL" rows.csv 2>/dev/null | column class.high | head -n 1)"
    json_holds '(.[0] | keys_unsorted) == ["id", "class", "class.high", "class.low"] and (.[1] | keys_unsorted) == ["id", "error"]'
    exits 2 predict "$MODEL" rows.csv --format jsonl -o answers.csv
    exits 2 predict "$MODEL" rows.csv --format h5
}
