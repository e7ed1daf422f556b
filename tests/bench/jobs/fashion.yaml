# A nine-layer ResNet for Fashion-MNIST (Xiao, Rasul and Vollgraf, 2017). FASHION names an HDF5 file that has
# /train and /test, each with `image` (bytes, 28 x 28 x 1) and `label`.
data:
  train: ${FASHION}:/train
  validation: 0.04
  test: ${FASHION}:/test
  input: image
  target: label
  columns:
    image: {type: array, divide: 255}
model:
  - random_flip: horizontal
  - random_translation: {height_factor: 0.04, fill_mode: constant}
  - random_erasing: {factor: [0.3, 0.3], scale: [0.02, 0.25], value_range: [0, 1]}
  - conv2d: {filters: 32, kernel_size: 3, padding: same, use_bias: false}
  - &norm {batch_norm: {momentum: 0.9}}
  - &relu {activation: relu}
  - &conv64 {conv2d: {filters: 64, kernel_size: 3, padding: same, use_bias: false}}
  - max_pool2d: 2
  - *norm
  - *relu
  - block: {residual: true, layers: [*conv64, *norm, *relu, *conv64, *norm, *relu]}
  - &conv128 {conv2d: {filters: 128, kernel_size: 3, padding: same, use_bias: false}}
  - max_pool2d: 2
  - *norm
  - *relu
  - block: {residual: true, layers: [*conv128, *norm, *relu, *conv128, *norm, *relu]}
  - global_average_pool
  - dense: {units: auto, activation: softmax}
training:
  loss: {categorical_crossentropy: {label_smoothing: 0.1}}
  optimizer: {adamw: {learning_rate: 0.004, weight_decay: 0.1}}
  schedule: {cosine: {warmup_steps: 450}}
  batch_size: 128
  epochs: 20
expect:
  - test_accuracy >= 0.945
