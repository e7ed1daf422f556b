#!/usr/bin/env bats
# trainer init on synthetic columns that are not what they first seem: codes, gaps and short text.
# shellcheck disable=SC2016 # dollar signs are awk's
load helpers

# table ROWS HEADER AWK: t.csv, with a row for each i from 1, in which a, b and c are fresh uniform numbers.
table() {
    awk -v rows="$1" -v OFS=, 'function uniform() { state = state * 16807 % 2147483647; return state / 2147483647 }
        function pick(list, n, items) { n = split(list, items, " "); return items[int(n * uniform()) + 1] }
        BEGIN { state = 20011; for (i = 1; i <= rows; i++) { a = uniform(); b = uniform(); c = uniform(); '"$3"' } }' |
        cat <(printf '%s\n' "$2") - >t.csv
}

starts() {
    succeeds init "$@"
    printf '%s\n' "$output" >model.yaml
}

# types_are JSON: the encoder of each column of model.yaml.
types_are() {
    succeeds check --json
    json_holds "(.columns | map_values(.type)) == $1"
}

# encoded GAP EVERY: the examples of a table that has this gap in one column of every so many rows.
encoded() {
    table 120 x,z,y "print (i % $2 ? 30 * a : \"$1\"), b, a + b + c"
    trainer init t.csv --target y --quiet >model.yaml
    trainer preview model.yaml --rows all
}

@test "codes are classes or identifiers, and amounts that look like them stay amounts" {
    table 200 branch,postcode,ean13,rooms,acct,card,tweet,padded,lines_of_code,y '
        print pick("00417 06210 81004"), pick("10115 20095 80331"), pick("4006381333931 5012345678900"),
              (i % 15 ? pick("1 2 3") : "4+"), sprintf("%07d", 1e6 * b), "49" sprintf("%09d", 1e9 * c),
              "1500000000000000" sprintf("%03d", i * 37 % 211), sprintf("%05d", 1000 * a), pick("10 250 900"), a + uniform() / 2'
    starts t.csv --target y --strict
    types_are '{branch: "category", postcode: "category", ean13: "category", rooms: "category",
        padded: "number", lines_of_code: "number", y: "number"}'
}

@test "classes are counted as training counts them" {
    for pair in '1 01 2 02:4' '1 1.0 2 2.0:2' '0 -0 1:2' '01 05 17:3'; do
        table 80 x,y "print a, pick(\"${pair%:*}\")"
        starts t.csv --target y
        stdout_has "# ${pair#*:} classes"
        succeeds check --json
        json_holds ".columns.y.width == ${pair#*:}"
    done
}

@test "a file of a few phrases, a line each, is classes" {
    seq -f 'where is parcel %g now' 60 >question.txt
    seq 60 | awk '{ print "it is at " ($1 % 3 ? "the depot" : "your door") }' >answer.txt
    starts '{question: question.txt, answer: answer.txt}' --target answer
    types_are '{question: "text", answer: "category"}'
}

@test "short text is kept if its words tell the target" {
    table 200 title,slug,name,x,y '
        print pick("red old big") " " (a > 0.5 ? "lamp " : "sofa ") i, (a > 0.5 ? "lit-" : "soft-") i,
              pick("Ann Bo Cy Di") " " pick("Eng Fox") " " i, b, (a > 0.5)'
    starts t.csv --target y --strict
    types_are '{title: "text", slug: "text", x: "number", y: "category"}'
}

@test "stock numbers and words read as empty cells do, however many they are" {
    for gap in -99.99:15 -999.25:15 -32768:15 -9:15 -9999:100 9999.9:15 9.96921e36:15 withheld:4 '~:3'; do
        [[ $(encoded "${gap%:*}" "${gap#*:}") == "$(encoded '' "${gap#*:}")" ]] || fail "not a gap: $gap"
    done
}

@test "true values that look like gaps are kept" {
    table 200 price,score,doors,y 'print pick("4.99 9.99 19.99 29.99 999.99"), 80 + int(20 * a), pick("2 4 more"), a + b'
    starts t.csv --target y --strict
    stdout_lacks missing
}

@test "a gap of one column that is a value of another is listed for the first alone" {
    table 200 x,level,size,trim,y '
        print (i % 9 ? a : -99), -90 - int(20 * b), (i % 20 ? c : "None"), pick("None Gold"), a + b + c'
    starts t.csv --target y
    stderr_has "'-99' is taken to mean no value in column 'x'"
    stdout_lacks csv:
    succeeds check --json
    json_holds '.columns | (.x.detail | startswith("median 0.")) and .size.type == "number" and .trim.width == 3'
}

@test "NA among codes is kept as a class, and elsewhere is a gap" {
    table 200 country,state,colour,y 'print pick("ZA NA BW MZ"), pick("CA NY TX NA"), pick("red tan blue NA"), a'
    starts t.csv --target y --strict
    succeeds check --json --strict
    json_holds '.columns | [.country.width, .state.width, .colour.width] == [5, 4, 4]'
}

@test "one-hot targets are classes in spite of rows with gaps" {
    table 60 x 'print a'
    tail -n +2 t.csv >x.txt
    printf 'PATH y\nINPUT-CLASS TEXTFP\nRANK 2\nDIMENSION-SIZES 60 3\nOUTPUT-CLASS FP\nOUTPUT-SIZE 32\n' >layout.txt
    for gap in nan -999; do
        seq 0 179 | awk -v gap=$gap '{ row = int($1 / 3); print (row == 5 ? gap : row % 3 == $1 % 3) }' >y.txt
        h5import y.txt -c layout.txt -o "y$gap.h5"
        starts "{x: x.txt, y: 'y$gap.h5:/y'}" --target y
        stdout_has softmax
        stderr_has "1 row dropped: no target"
    done
}

@test "a forecast's class that comes only in the latest rows is skipped" {
    table 100 x,y 'print a, (i == 95 ? "snow" : pick("sun rain"))'
    starts t.csv --target y --window 3
    stdout_has "bad_rows: skip"
    stderr_has "no class 'snow'"
}

@test "an input with no value in the training rows is left out, and few rows still give validation" {
    table 100 late,y 'print (i > 90 ? a : ""), b'
    starts t.csv --target y --window 3
    stdout_has "has no value in the training rows"
    succeeds fit --quiet --set training.max_steps=1
    table 10 x,y 'print a, b'
    starts t.csv --target y
    stdout_has "validation: 2 "
}

@test "all of a spreadsheet's errors are gaps, and amounts among other text are not left out quietly" {
    table 200 x,y 'print (i % 12 ? a : pick("#DIV/0! #VALUE! #REF! #NUM! #NAME? #NULL!")), b'
    starts t.csv --target y
    types_are '{"x": "number", "y": "number"}'
    table 200 x,z,y 'print (i % 8 ? a : "<0.05"), b, c'
    starts t.csv --target y
    stderr_has "column 'x' holds numbers among other text, and is left out"
}
