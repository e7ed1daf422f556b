# CTC: recognise the words of a video, which come in its order, without being told at which frames.
#
#   trainer fit configs/glosses.yaml
#   trainer eval configs/glosses.yaml
data:
  train:                            # synthetic
    video: ../data/samples/gestures.h5:/video
    length: ../data/samples/gestures.h5:/length
    glosses: ../data/samples/gestures.txt
  validation: 0.2
  input: video
  target: glosses
  columns:
    video: {type: array, divide: 255, lengths: length}
    glosses: {type: text, drop: then}   # "up then left" has two glosses
model:
  - time_distributed:
      layers:
        - conv2d: {filters: 8, kernel_size: 4, strides: 2, activation: relu}
        - flatten
        - dense: {units: 32, activation: relu}
  - gru: {units: 16, bidirectional: true, return_sequences: true}
  - dense: {units: auto, activation: softmax}
training:
  loss: ctc
  optimizer: {adam: {learning_rate: 0.01, global_clipnorm: 5}}
  batch_size: 16
  epochs: 8
  early_stopping: {monitor: val_wer, patience: 3}
expect:
  - val_wer <= 0.05
