# A class for each token: mark where a trip starts, where it ends and when.
#
#   trainer fit configs/tags.yaml
#   printf 'request\nto oslo from new york tomorrow\n' | trainer predict configs/tags.yaml -
data:
  train: ../data/samples/trips.csv   # synthetic
  validation: 0.2
  input: request
  target: labels
  columns:
    request: text
    labels: {type: text, aligned: true}
model:
  - embedding: 16
  - gru: {units: 16, bidirectional: true, return_sequences: true}
  - dense: {units: auto, activation: softmax}
training:
  metrics: [accuracy, f1]
  optimizer: {adam: 0.02}
  epochs: 8
expect:
  - val_f1 >= 0.98
