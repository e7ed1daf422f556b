#!/usr/bin/env bats
# Attention and transformers: against Keras and PyTorch from the same weights, and as users get them wrong.
# shellcheck disable=SC2154 # bats's `run` sets status, output and stderr
load fit_helpers

PEERS=$ROOT/tests/fixtures/attention
COMPARE=$(dirname "$TRAINER")/tests/fixtures/compare_weights
TRANSLATOR=$ROOT/configs/transformer.yaml

# The fixture's own gate checks the outputs.
ends_as_its_peer() {
    fits "$PEERS/$1/model.yaml" "${@:2}"
    "$COMPARE" "$PEERS/$1/start.h5" "$PEERS/$1/end.h5" out/model.h5
}

@test "causal and cross attention train and answer as Keras's do" {
    ends_as_its_peer keras
}

@test "a translator that normalises first, with sines and tied embeddings, trains as PyTorch's does" {
    ends_as_its_peer torch-norm-first
}

@test "a translator that normalises last, with learned positions, trains as PyTorch's does, in any micro-batches" {
    ends_as_its_peer torch-norm-last
    ends_as_its_peer torch-norm-last --set training.micro_batch=1
}

@test "the example translates, whatever stands beside a sentence, and in int8 too" {
    fits "$TRANSLATOR"
    head -1 "$ROOT/data/samples/weather.en" >alone.en
    { cat alone.en && head -9 "$ROOT/data/samples/weather.en" | paste -sd' '; } >beside.en
    succeeds predict out '{english: alone.en}'
    stdout_is german "$(head -1 "$ROOT/data/samples/weather.de")"
    succeeds predict out '{english: beside.en}' --set model.-1.beam_width=7 --set model.-1.max_length=200
    [[ ${lines[1]} == "$(head -1 "$ROOT/data/samples/weather.de")" ]] || fail "its neighbour changed it"
    succeeds quantize "$TRANSLATOR" --output out -o int8.h5
    succeeds predict int8.h5 '{english: alone.en}'
    stdout_is german "$(head -1 "$ROOT/data/samples/weather.de")"
}

@test "a transformer with dropout gives the same bytes at any thread count, and after a kill" {
    local job=("$TRANSLATOR" --set 'expect=[]' --set=model.{2,3}.dropout=0.2 --set training.epochs=1
        --set 'training.checkpoint_every=5 steps')
    fits "${job[@]}" --output three --threads 3
    signal_at_rename KILL checkpoint.h5:2 "${job[@]}"
    fits "${job[@]}"
    stderr_has resum
    same_run three out
}

@test "a transformer learns in bf16" {
    TRAINER_EMULATE=amx fits "$TRANSLATOR" --set precision=bf16 --set model.0.units=128 --set training.max_steps=30 \
        --set=model.{2,3}.intermediate_dim=256 --set training.metrics=perplexity --set 'expect=[val_perplexity < 4]' --json
    json_holds '.precision == "bf16"'
}

# The class says which of two words comes first.
write_order_job() {
    awk 'BEGIN {
        print "text,first"
        for (i = 0; i < 64; i++) print (i % 2 ? "cat " : "dog ") (i % 3 ? "sees " : "") (i % 2 ? "dog,cat" : "cat,dog")
    }' >table.csv
    cat >model.yaml <<'YAML'
data: {train: table.csv, validation: table.csv, input: text, target: first, columns: {text: text}}
model:
  - embedding: {units: 8, scale: true}
  - position_embedding: {name: positions}
  - transformer_encoder: {name: stack, num_heads: 2, intermediate_dim: 16}
  - global_average_pool
  - dense: auto
training: {optimizer: {adam: 0.02}, epochs: 15, batch_size: 16}
expect: [val_accuracy >= 1]
YAML
}

@test "learned positions tell order, and serve a text longer than any in training" {
    write_order_job
    fits --strict --set model.positions.max_length=3
    printf 'text\ncat sees dog\ncat sees dog sees sees sees sees sees sees sees sees\n' >new.csv
    succeeds predict out new.csv
    [[ ${#lines[@]} == 3 && ${lines[1]} == cat,* ]] || fail "not two answers"
}

@test "learned positions do not depend on the data's longest text, in a repeated block or for training on" {
    write_order_job
    local block='block: {repeat: 2, layers: [position_embedding, dense: 8]}'
    local job=(--set "model=[embedding: 8, $block, global_max_pool, dense: auto]" --set 'expect=[]' --set training.epochs=1)
    fits "${job[@]}"
    printf 'text,first\ncat,cat\ndog,dog\n' >short.csv
    succeeds predict out short.csv
    fits "${job[@]}" --set=data.{train,validation}=short.csv --set training.init=out/model.h5 --output on
    succeeds check --set model.positions.max_length=2
    stderr_has "'positions' tells only the first 2 of up to 3 steps apart"
}

@test "a partial init from another vocabulary of the same size is warned of" {
    write_order_job
    fits
    printf 'text,first\nsees sees sees dog dog cat,cat\nsees dog,dog\n' >other.csv
    local job=(--set 'training.init={path: out/model.h5, partial: true}')
    succeeds check "${job[@]}" --strict
    succeeds check "${job[@]}" --set=data.{train,validation}=other.csv
    stderr_has "'text' numbers its tokens otherwise than"
}

@test "--set cannot drop or add trained weights, and notes that they may not suit" {
    write_order_job
    fits --set model.stack.layers=2 --set 'expect=[]' --set training.epochs=1
    exits 2 eval out --set model.stack.layers=1
    stderr_has "leaves the trained weight 'stack/layer_2/"
    succeeds eval out --set model.stack.dropout=0.5
    exits 2 eval out --set model.stack.layers=3
    stderr_has "needs a weight 'stack/layer_3/"
    exits 2 eval out --set model.stack.intermediate_dim=3
    stderr_has "needs a new fit"
    succeeds eval out --set model.stack.num_heads=1 --strict
    stderr_has "--set model.stack.num_heads changes the layers but not their trained weights"
}

@test "attention over words without positions is pointed out" {
    write_order_job
    local plain='embedding: 8, multi_head_attention: {name: a, num_heads: 1, key_dim: 4}, global_average_pool, dense: auto'
    succeeds check --set "model=[$plain]"
    stderr_has "'a' cannot tell the order of the words of 'text'"
    succeeds check --set "model=[${plain/8,/8, gru: {units: 4, return_sequences: true\},}]"
    stderr_lacks "cannot tell the order"
    succeeds check "$TRANSLATOR"
    stderr_lacks "cannot tell the order"
}

# refuses PART FLAG...
refuses() {
    exits 2 check "${@:2}"
    stderr_has "$1"
}

@test "shapes and options that cannot work are refused with a remedy" {
    write_order_job
    refuses "has 9 heads, but its input is only 8 wide" --set model.stack.num_heads=9
    refuses "heads of 600 units, past the limit of 512" --set model.0.units=1200
    refuses "cannot use softmax inside" --set model.stack.activation=softmax
    refuses "remove max_length" --set model.positions.kind=sine --set model.positions.max_length=5
    refuses "put an embedding layer first" --set 'model=[position_embedding, global_average_pool, dense: auto]'
    refuses "needs [steps, features], but gets [8]" \
        --set 'model=[embedding: 8, global_average_pool, multi_head_attention: {num_heads: 1, key_dim: 2}, dense: auto]'
    refuses "must be the layer of a text target" \
        --set 'model=[embedding: 8, transformer_decoder: {num_heads: 1, intermediate_dim: 2}]'
    refuses "needs a key for each value" "$PEERS/keras/model.yaml" --set 'model.across.from=[own, value, query]'
    refuses "at most three inputs" "$PEERS/keras/model.yaml" --set 'model.across.from=[own, value, key, key]'
}

@test "init writes a transformer for many sentence pairs, and a GRU for few or with --quick" {
    local side
    for side in en de; do
        cp "$ROOT/data/samples/weather.$side" "many.$side"
        head -299 "many.$side" >"few.$side"
    done
    succeeds init '{en: few.en, de: few.de}' --target de
    stdout_has gru
    succeeds init '{en: many.en, de: many.de}' --target de --quick
    stdout_has gru
    succeeds init '{en: many.en, de: many.de}' --target de
    stdout_has transformer_decoder
    echo "$output" >model.yaml
    fits --set training.epochs=3 --set training.schedule.cosine.warmup_steps=10 --set 'expect=[val_perplexity < 5]'
}

@test "the memory planned for attention grows linearly with the steps" {
    local steps planned=()
    write_order_job
    for steps in 4000 8000 16000; do
        { echo text,first && printf '%s,cat\ndog,dog\n' "$(printf 'cat %.0s' $(seq "$steps"))"; } >table.csv
        succeeds check --json --set training.batch_size=1 --set model.0.units=256 --set model.positions.kind=sine
        planned+=("$(jq .memory_bytes <<<"$output")")
    done
    ((10 * (planned[2] - planned[1]) <= 21 * (planned[1] - planned[0]))) || fail "planned: ${planned[*]}"
}
