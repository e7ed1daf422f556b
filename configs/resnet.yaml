# A small ResNet, which regresses the area of a disc from its picture. The data is synthetic.
data:
  train: {picture: "../data/samples/discs.h5:/pictures", area: ../data/samples/disc_areas.npy}
  validation: 0.2
  input: picture
  target: area
  columns:
    picture: {type: array, divide: 255}
model:
  - conv2d: {filters: 8, kernel_size: 3, padding: same, activation: relu}
  - block:
      repeat: 3                     # each halves the picture, so its shortcut is a 1x1 convolution
      residual: true
      activation: relu              # after the sum
      layers:
        - conv2d: {filters: 16, kernel_size: 3, strides: 2, padding: same, use_bias: false}
        - batch_norm: {momentum: 0.9}
        - activation: relu
        - conv2d: {filters: 16, kernel_size: 3, padding: same, use_bias: false}
        - batch_norm: {momentum: 0.9}
  - global_average_pool
  - dense: 1
training:
  metrics: [mae, r2]
  optimizer: {adam: {learning_rate: 0.01}}
  schedule: cosine
  epochs: 10
expect:
  - val_r2 >= 0.95
