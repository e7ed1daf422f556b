# What the tests of pretrained backbones share.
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
