#!/usr/bin/env bats
# Classes that may not be what they seem, in synthetic tables: a warning whose advice works, or else silence.
load helpers

# classes TARGET CELL...: model.yaml, and t.csv with a number x and a column c that goes through the cells.
classes() {
    local target=$1 cells=("${@:2}") i
    for ((i = 0; i < 60; i++)); do
        printf '%d.5,"%s"\n' $((i % 7)) "${cells[i % ${#cells[@]}]}"
    done | cat <(echo x,c) - >t.csv
    printf '%s\n' "data: {train: t.csv, target: $target}" 'model: [dense: auto]' 'training: {epochs: 1}' >model.yaml
}

quiet() {
    classes x "$@"
    succeeds check --strict
}

@test "NA among an input's codes gets a warning, and either advice ends it" {
    for codes in 'NA ZA BW MZ' 'NA EMEA APAC' 'Na K Ca Fe'; do
        # shellcheck disable=SC2086 # a cell a word
        classes x $codes
        succeeds check
        stderr_has "column 'c' has '${codes%% *}' among codes"
    done
    succeeds check --strict --set 'data.csv.missing=[Na]'
    succeeds check --strict --json --set 'data.columns.c={type: category, missing: []}'
    json_holds '.columns.c.width == 5'
}

@test "the warning about dropped rows quotes a target's word for a gap, and a model keeps it as a class" {
    classes c yes no N/A
    succeeds check
    stderr_has "20 rows dropped: no target; if 'N/A' is a class of 'c'"
    succeeds fit --strict --quiet --set 'data.columns.c={type: category, missing: []}'
    succeeds eval runs/model --data t.csv --strict
    succeeds predict runs/model t.csv
    stdout_has c.N/A
}

@test "ordinary gaps get none" {
    quiet NA red green blue
    quiet NA M F ''
    quiet NA CA NY TX
    quiet nan yes not N/A null
}

@test "lists of tags get a warning until the type is named" {
    for target in x c; do
        for mark in ';' '|' ', '; do
            classes $target red big old "red${mark}big" "big${mark}old"
            succeeds check
            stderr_has "each combination is a class"
        done
        succeeds check --strict --set data.columns.c=category
    done
}

@test "names with commas are no lists" {
    quiet 'Portland, OR' 'Portland, ME' 'Salem, OR' 'New York, New York'
    quiet Married 'Married, spouse absent' Single
}

@test "a class with and without leading zeros gets a warning" {
    classes c 1 01 2
    succeeds check --set data.columns.c=category
    stderr_has "has both '01' and '1'"
}
