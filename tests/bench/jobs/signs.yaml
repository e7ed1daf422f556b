# Spells out the clips that signs.py makes. The settings were chosen on the validation people alone.
data:
  train: ${CLIPS}/train.csv
  validation: ${CLIPS}/validation.csv
  test: ${CLIPS}/test.csv
  input: video
  target: sentence
  columns:
    video: {type: frames, size: 192, fps: 3}
    sentence: text
model:
  - time_distributed:
      layers:   # every position is kept, since a sign is a matter of where the fingers are
        - pretrained: {model: timm/resnet18.a1_in1k, trainable: false, output: sequence}
        - flatten
  - dropout: 0.5
  - dense: 64
  - layer_norm
  - conv1d: {filters: 64, kernel_size: 3, padding: same, activation: relu}
  - dense: {units: auto, activation: softmax}
training:
  loss: ctc
  optimizer: {adamw: {learning_rate: 0.002, global_clipnorm: 5}}
  schedule: {cosine: {warmup_steps: 20}}
  batch_size: 8
  epochs: 30
  validate_every: 30 epochs
