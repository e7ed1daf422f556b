#!/usr/bin/env bats
# JSON and JSON Lines.
load sources_helpers

@test "lines, an array and indented objects give the examples of the CSV, however they were saved" {
    reads_as_sales "$FIXTURES/sales.jsonl"
    jq -s 'map(del(.id))' "$FIXTURES/sales.jsonl" >array.json
    reads_as_sales array.json
    jq -c . array.json | gzip >packed.json.gz
    reads_as_sales packed.json.gz
    jq '.[]' array.json | sed 's/$/\r/' | iconv -t UTF-16 >indented.txt
    reads_as_sales indented.txt
    serves_every_command "$FIXTURES/sales.jsonl"
}

@test "nested keys are a.b, an absent key is a gap, and long keys keep their digits" {
    cat >t.jsonl <<'JSON'
{"y": 1, "user": null, "id": 9007199254740993, "tags": ["red", "big"], "rate": NaN}

{"user": {"age": 30, "home": {"town": "Troms\u00f8 {"}}, "y": 2.5, "id": 18446744073709551615, "ok": true}
{"y": "3", "user": {"age": 41}, "ok": false, "tags": [], "rate": 1e-3}
JSON
    cells t.jsonl y,id,user.age,user.home.town,ok,tags,rate
    stdout_is '1,9007199254740993,,,,"red;big",' "2.5,18446744073709551615,30,Tromsø {,True,," 3,,41,,False,,0.001
    cells - y <t.jsonl
    stdout_is 1 2.5 3
    configure "train: t.jsonl, target: y, ignore: [id, tags, rate, ok, user.home.town]"
    succeeds preview
    [[ $output == user.age,*y$'\n'* ]]
    stderr_lacks "'user'"
}

@test "lists of numbers are arrays" {
    printf '{"v": [[1, 2], [3, 4]], "w": [1], "y": 5}\n{"v": [[6, 7], [8, 9]], "w": [1, 2], "y": 0}\n' >t.jsonl
    run examples "train: t.jsonl, input: v, target: y, columns: {v: {type: array, scale: none}, y: {type: number, scale: none}}"
    stdout_has $'\n1,2,3,4,5\n6,7,8,9,0'
    refuses t.jsonl "column 'w' cannot be read: its lists differ in length"
}

@test "a key that first comes late, in a file too large to hold, has gaps before it" {
    awk 'BEGIN { for (i = 1; i <= 30000; i++) printf "{\"y\": %d, \"pad\": \"%0200d\"%s}\n", i, i, i % 14000 ? "" : ", \"late\": " i }' >t.jsonl
    cells t.jsonl late,y --set memory_limit=64MiB
    [[ $(grep -v '^,' <<<"$output" | xargs) == "14000,14000 28000,28000" && $(wc -l <<<"$output") == 30000 ]]
}

@test "a broken line is a bad row, and a broken array an error" {
    { head -n 3 "$FIXTURES/sales.jsonl" && echo '{"y": 1, "shop": "ki' && tail -n +4 "$FIXTURES/sales.jsonl"; } >t.jsonl
    refuses t.jsonl "t.jsonl:4: the JSON is damaged or cut short"
    reads_as_sales t.jsonl "$SALES_INPUTS, bad_rows: skip"
    printf '[{"x": 1, "y": 2},\n{"x": 2, "y": 3}' >cut.json
    refuses cut.json "cut.json:2: the JSON is damaged or cut short"
    printf '{"x": 1, "y": 2}\n\n{"x": 2, "y": "many"}\n' >word.jsonl
    refuses word.jsonl "word.jsonl:3: column 'y' is a number" "columns: {y: number}"
    printf '{"x": 1, "y": 2}\n{"x": 2, "y": 3, "y": 4}\n' >twice.jsonl
    refuses twice.jsonl "duplicate object key"
}

@test "a table in another layout is refused with the way out" {
    echo '{"x": {"0": 1, "1": 2}, "y": {"0": 3, "1": 4}}' >columns.json
    refuses columns.json "orient='records'"
    echo '{"count": 1, "data": [{"x": 1, "y": 2}]}' >wrapped.json
    refuses wrapped.json "jq .KEY"
    echo '[[1, 2], [3, 4]]' >values.json
    refuses values.json "each row must be an object"
    printf '// exported\n[{"x": 1, "y": 2}]\n' >remark.json
    refuses remark.json "remark.json:1: the JSON is damaged"
    echo '[]' >none.json
    refuses none.json "none.json has no rows"
}

@test "stored booleans find their classes however training spelt them, and words stay words" {
    printf 'ok,y\ntrue,1\nfalse,0\ntrue,1\n' >t.csv
    configure "train: t.csv, target: y"
    succeeds fit --output run
    printf '{"ok": true}\n{"ok": false}\n{"ok": true}\n' >t.jsonl
    diff <(trainer predict run t.csv) <(trainer predict run t.jsonl --strict)
    printf 'ok\nTRUE\nFALSE\n' >words.csv
    succeeds predict run words.csv
    [[ $(sed 1d <<<"$output" | uniq | wc -l) == 1 ]]
}
