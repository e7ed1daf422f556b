#!/usr/bin/env bats
# trainer help and the documents that are made from the same tables.
load helpers

@test "every command has a page, by either spelling" {
    succeeds help
    commands=$(sed -n '/^Usage/,/^$/s/^  \([a-z]*\) .*/\1/p' <<<"$output")
    [[ $commands == *predict* ]]
    for command in $commands; do
        succeeds "$command" --help
        stdout_has "Usage: trainer $command"
        grep -q "^## $command\$" "$ROOT/docs/commands.md" || fail "docs/commands.md lacks $command"
    done
    succeeds help predict
    stdout_has "-o, --out FILE"
}

@test "sections, kinds and keys have pages" {
    succeeds help lstm
    stdout_has "return_sequences"
    stdout_has "'lstm: X' is short for 'lstm: {units: X}'"
    succeeds help layers
    stdout_has "conv2d"
    succeeds help data
    stdout_has "shuffle_buffer"
    succeeds help category
    stdout_has "max_classes"
    succeeds help patience
    stdout_has "training.early_stopping.patience"
    exits 2 help lsmt
    stderr_has "did you mean 'lstm'?"
}

@test "every topic that completion offers has a page" {
    eval "$(trainer help --completion bash)"
    topics=$(completions help '')
    [[ $topics == *" layers "*" lstm "*" sources "* ]]
    for topic in $topics; do
        [[ $(trainer help "$topic") ]] || fail "no page for $topic"
    done
    succeeds help gelu
    stdout_has "dense.activation"
    succeeds help expect
    stdout_has "1.01 * published"
}

@test "docs/config.md is current (if not, run: make docs)" {
    trainer help --markdown | diff -u "$ROOT/docs/config.md" -
}

@test "the schema knows the keys and defines all that it refers to" {
    succeeds help --schema
    json_holds '.additionalProperties == false and (.properties | has("training"))'
    json_holds '.definitions.layer.anyOf[0].enum | index("lstm") != null'
    # shellcheck disable=SC2016 # jq's syntax
    json_holds '([.. | ."$ref"? | strings | ltrimstr("#/definitions/")] - (.definitions | keys)) == []'
}

@test "the schema takes numbers and flags in quotes, as a config may" {
    succeeds help --schema
    json_holds '.properties.seed | tostring | contains("#/definitions/quoted_number")'
    json_holds '.properties.data | tostring | contains("#/definitions/quoted_flag")'
    # shellcheck disable=SC2016 # jq's syntax
    json_holds '.definitions.quoted_number.pattern as $p | ["32", "1e-3", "many"] | map(test($p)) == [true, true, false]'
}

# completions WORD...: what bash offers for the last word.
completions() {
    COMP_WORDS=(trainer "$@") COMP_CWORD=$#
    _trainer
    echo "${COMPREPLY[*]}"
}

@test "bash completes commands, flags, values and topics" {
    eval "$(trainer help --completion bash)"
    [[ $(completions pred) == predict ]]
    [[ $(completions predict --ke) == --keep ]]
    [[ $(completions preview --split v) == validation ]]
    [[ $(completions help ls) == lstm ]]
}

@test "the first example trains, meets its gate and predicts" {
    sh "$ROOT/data/samples/fruit.sh" | cmp - "$ROOT/data/samples/fruit.csv"
    succeeds fit "$ROOT/configs/fruit.yaml" --output out
    succeeds eval out --expect 'accuracy >= 0.9'
    succeeds predict out "$ROOT/data/samples/fruit.csv" --keep fruit
    [[ ${lines[0]} == fruit_actual,fruit,fruit.apple,fruit.lemon,fruit.pear,fruit.plum ]]
}
