# What the tests of pretrained backbones share.
# shellcheck disable=SC2154 # bats's `run` sets output
CHECKPOINTS=$ROOT/tests/fixtures/pretrained
export HF_HUB_OFFLINE=1

# write_probe CHECKPOINT TABLE SHAPE [LAYER_OPTIONS] [COLUMN]: model.yaml, whose output is the frozen backbone's.
# The table's target is what timm or Transformers gives, so val_rmse is the distance from that.
write_probe() {
    cat >model.yaml <<YAML
data:
  train: $CHECKPOINTS/$1/$2.csv
  validation: $CHECKPOINTS/$1/$2.csv
  input: x
  target: features
  columns: {features: {type: array, shape: [$3]}${5:+, x: $5}}
model:
  - pretrained: {name: backbone, model: $CHECKPOINTS/$1, trainable: false${4:+, $4}}
  - block: {residual: true, layers: [dense: {units: ${3##*, }, kernel_initializer: zeros, learning_rate_factor: 0}]}
training: {epochs: 1, loss: mse, metrics: [rmse]}
threads: 1
YAML
}

# gives_features: with the arguments of write_probe.
gives_features() {
    write_probe "$@"
    succeeds fit model.yaml --json --restart
    json_holds '.metrics.val_rmse < 2e-5'
}

# write_job INPUT LAYERS [COLUMNS]: model.yaml, over 12 rows that have a text, a photo, a clip and a number.
# `fixtures` in the layers is the folder of the checkpoints.
write_job() {
    local row frame words=("the cat sat" "a dog" "Cats and a café!" "the dog sat and the cat sat")
    [[ -e fixtures ]] || ln -s "$CHECKPOINTS" fixtures
    echo text,photo,clip,number,label >table.csv
    for row in {0..11}; do
        mkdir -p "clip$((row % 4))"
        for ((frame = 0; frame <= row % 4; frame++)); do
            cp "fixtures/images/square$(((row % 4 + frame) % 3)).png" "clip$((row % 4))/$frame.png"
        done
        echo "${words[row % 4]},fixtures/images/square$((row % 3)).png,clip$((row % 4)),$row,c$((row % 12 / 5))"
    done >>table.csv
    cat >model.yaml <<YAML
data: {train: table.csv, validation: 3, test: 2, input: $1, target: label${3:+, columns: {$3\}}}
model: [$2, dense: {units: auto, activation: softmax}]
training: {epochs: 3, batch_size: 3, optimizer: {adam: 0.01}, deliver: last}
threads: 1
YAML
}

# figure NAME: of the last command's metrics.
figure() {
    jq ".metrics.$1" <<<"$output"
}

# figure_is NAME VALUE: within rounding.
figure_is() {
    json_holds "(.metrics.$1 - $2 | fabs) < 1e-5"
}
