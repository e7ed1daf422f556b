#!/usr/bin/env bats
# Several labels a row.
# shellcheck disable=SC2154 # the helpers set fit_flags, and bats's `run` sets output
load fit_helpers

# write_job SEPARATOR [OPTIONS]: a row is big if a > 5, red if b > 4, and round if a + b < 7. Some rows are none.
write_job() {
    awk -v separator="$1" 'function add(tag) { tags = tags (tags ? separator : "") tag }
    BEGIN {
        print "a,b,tags"
        for (i = 1; i <= 300; i++) {
            a = (i * 37 % 101) / 10; b = (i * 53 % 89) / 10; tags = ""
            if (a > 5) add("big"); if (b > 4) add("red"); if (a + b < 7) add("round")
            printf "%.1f,%.1f,\"%s\"\n", a, b, tags
        }
    }' >table.csv
    cat >model.yaml <<YAML
data: {train: table.csv, validation: 0.2, target: tags, columns: {tags: {type: tags, ${2:-}}}}
model: [dense: {units: auto, activation: sigmoid}]
training: {optimizer: {adam: 0.3}, epochs: 15}
YAML
}

@test "tags are learned, scored by f1, and predicted with a probability each" {
    write_job '|'
    fits model.yaml --json
    json_holds '.metrics.val_f1 >= 0.95'
    printf '%s\n' a,b 9,8 1,1 4.4,3.4 >new.csv
    succeeds predict out new.csv
    [[ ${lines[0]} == tags,tags.big,tags.red,tags.round ]] || fail "not the tags and their probabilities"
    [[ $(column tags <<<"$output" | paste -sd' ') == 'big|red round ' ]] || fail "not the right tags"
    [[ $(column tags.red <<<"$output" | head -1) == @(0.99*|1) ]] || fail "not sure of red"
    succeeds predict out new.csv --threshold 0
    [[ $(column tags <<<"$output" | sort -u) == 'big|red|round' ]] || fail "--threshold has no effect"
    fits model.yaml --set training.loss=focal --set data.columns.tags.threshold=best_f1 --json
    json_holds '.metrics.val_f1 >= 0.95'
}

@test "lists read alike however they are typed, and only a word such as NA is no answer" {
    write_job ,
    cat >table.csv <<'CSV'
a,tags
1,"red,big one"
2," big one , red ,"
3,"['red', 'big one']"
4,"[""big one"",""red"",""red""]"
5,"{red,big one}"
6,
7,[]
8,NA
CSV
    succeeds preview model.yaml --set data.validation=
    [[ $(cut -d, -f2- <<<"$output" | paste -sd' ') == 'tags.big one,tags.red 1,1 1,1 1,1 1,1 1,1 0,0 0,0' ]] ||
        fail "not the same two tags"
}

@test "a wrong separator, a new tag and a loss for one class are pointed out" {
    write_job ';' "separator: ','"
    succeeds check model.yaml
    stderr_has "column 'tags' has no ',', so each cell is one tag; if ';' parts them"
    write_job ';'
    exits 2 check model.yaml --set training.loss=categorical_crossentropy
    stderr_has "a row may have any number of tags"
    exits 2 check model.yaml --set model.0.activation=softmax
    stderr_has "goes with sigmoid"
    printf '%s\n' a,b,tags '9,8,big;blue' >held.csv
    succeeds check model.yaml --set data.validation=held.csv
    stderr_has "tags that were not learned, such as 'blue', are left out of the scores"
}

@test "tags can be an input" {
    write_job ';'
    succeeds preview model.yaml --set data.target=a --set 'model=[dense: 1]' --set data.validation=
    [[ ${lines[0]} == b,tags=big,tags=red,tags=round,a && ${lines[2]} == *,1,0,0,* ]] || fail "not a flag a tag"
}

@test "init recognises lists of tags" {
    for separator in ';' ', '; do
        write_job "$separator"
        succeeds init table.csv --target tags
        stdout_has "tags: {type: tags, separator: '${separator% }'}"
    done
    echo "$output" >model.yaml
    fits model.yaml --set training.epochs=30 --json
    json_holds '.metrics.val_f1 >= 0.9'
    succeeds init table.csv --target tags --as category
    stdout_lacks "type: tags"
}

# init_with LIST...: for a table whose target takes these values in turn.
init_with() {
    local row lists=("$@")
    echo x,y >table.csv
    for row in {1..60}; do echo "$((row * 37 % 101)).5,${lists[row % $#]}"; done >>table.csv
    succeeds init table.csv --target y
}

@test "init takes words for tags only where their order tells nothing" {
    local lists=(big red round 'big red' 'big round' 'red round' 'big red round')
    init_with "${lists[@]}"
    stdout_has "y: {type: tags, separator: ' '}"
    init_with "${lists[@]}" 'red big'
    stdout_lacks "type: tags"
    init_with "${lists[@]}" 'big big'
    stdout_lacks "type: tags"
    init_with good bad 'very good' 'very bad' 'not good' 'not bad' 'not very good'
    stdout_lacks "type: tags"
}
