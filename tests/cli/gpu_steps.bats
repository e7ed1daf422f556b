#!/usr/bin/env bats
# What a training step asks of a GPU: how often its graph is replayed, its launches, and how they overlap.
load gpu_helpers

# write_sentences ROWS SHORTEST LONGEST: synthetic pairs, whose targets are longer by 0 to 100%.
write_sentences() {
    awk -v rows="$1" -v shortest="$2" -v longest="$3" '
        function draw(below) { seed = (seed * 75 + 74) % 65537; return seed % below }
        function sentence(words, text) { while (words-- > 0) text = text " w" draw(20); return text }
        BEGIN {
            for (row = 0; row < rows; row++) {
                words = shortest + draw(longest - shortest + 1)
                print sentence(words) >"x.txt"
                print sentence(words + draw(words + 1)) >"y.txt"
            }
        }'
    cat >model.yaml <<YAML
data:
  train: {x: x.txt, y: y.txt}
  input: x
  target: y
  columns: {x: text, y: text}
model:
  - embedding: 8
  - gru: {units: 8, return_sequences: true}
  - decoder: {cell: gru, units: 8, dropout: 0.2, attention: luong, max_length: 8}
training: {batch_size: 8}
YAML
}

# counts FILE STEPS FLAG...: the shim's report on that many steps, two of which are bench's warm-up.
counts() {
    SHIM_IDLES=1 SHIM_REPORT=$1 succeeds bench --device cuda --no-layers --steps $(($2 - 2)) "${@:3}"
}

@test "over 95% of the first 1,000 steps on text of varying length replay a graph" {
    needs_shim
    write_sentences 2000 1 24
    counts shim.json 1000
    json_holds '.graph_launches <= 1000 and .graph_launches - .captures > 950' shim.json
}

@test "text of varying length trains as on the CPU, and to the same bytes on one stream" {
    write_sentences 48 1 9
    local job=(--set training.epochs=2 --set data.validation=8 --set model.1.bidirectional=true --set model.2.units=16)
    trains_as_on_the_cpu 1e-3 "${job[@]}"
    TRAINER_ONE_STREAM=1 TRAINER_NO_GRAPHS=1 fits "${job[@]}" --set precision=bf16 --output plain
    fits "${job[@]}" --set precision=bf16 --output overlapped
    same_run plain overlapped
}

TRANSFORMER='model=[embedding: 8, position_embedding: sine, transformer_encoder: {num_heads: 2, intermediate_dim: 8},
    transformer_decoder: {num_heads: 2, intermediate_dim: 8, dropout: 0.2, tie_embeddings: true, max_length: 8}]'

@test "so do those of a transformer, whose programs also depend on the count of tokens" {
    needs_shim
    write_sentences 2000 1 24
    counts shim.json 1000 --set "$TRANSFORMER"
    json_holds '.graph_launches <= 1000 and .graph_launches - .captures > 950' shim.json
}

@test "a transformer trains and searches as on the CPU, and in bf16" {
    write_sentences 48 1 9
    local job=(--set training.epochs=2 --set data.validation=8 --set training.metrics=wer --set "$TRANSFORMER")
    trains_as_on_the_cpu 1e-3 "${job[@]}"
    fits "${job[@]}" --set precision=bf16 --output half --json
    metrics_match cpu/latest/summary.json 0.05
}

# write_classes_of_text WORDS LAYER: sentences of just that length, and a class for each.
write_classes_of_text() {
    write_sentences 16 "$1" "$1"
    { echo x,y && awk '{ print $0 "," (NR % 2 ? "odd" : "even") }' x.txt; } >text.csv
    cat >model.yaml <<YAML
data: {train: text.csv, input: x, target: y, columns: {x: text}}
model: [embedding: 8, $2, dense: {units: 1, activation: sigmoid}]
training: {batch_size: 8}
YAML
}

@test "a time step is a product and a cell each way, and two directions run side by side" {
    needs_shim
    for cell in gru lstm; do
        for words in 8 16; do
            write_classes_of_text $words "$cell: {units: 8, bidirectional: true}"
            counts $words.json 8 --set precision=bf16
        done
        json_holds "$(<8.json) as \$short | .most_launches - \$short.most_launches == 8 * 2 * 4
                    and .critical_path - \$short.critical_path == 8 * 4" 16.json
    done
}

@test "a step casts each kernel once, and transposes each filter once" {
    needs_shim
    local dense='dense: {units: 8, use_bias: false}' conv='conv1d: {filters: 8, kernel_size: 1, use_bias: false}'
    write_classes_of_text 8 "$conv, global_max_pool, $dense"
    counts less.json 8 --set precision=bf16
    write_classes_of_text 8 "$conv, global_max_pool, $dense, $dense"
    counts more.json 8 --set precision=bf16
    json_holds "$(<less.json) as \$less | .most_launches - \$less.most_launches == 3 + 1" more.json
    write_classes_of_text 8 "$conv, $conv, global_max_pool, $dense"
    counts more.json 8 --set precision=bf16
    # Three convolutions, two copies that zero the padding, the filters, and their gradient's way back.
    json_holds "$(<less.json) as \$less | .most_launches - \$less.most_launches == 3 + 2 + 1 + 1" more.json
}
