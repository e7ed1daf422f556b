# A class for each pixel: a small U-Net finds discs and boxes. The flips and shifts move each mask with its image.
#
#   trainer fit configs/unet.yaml
#   trainer predict configs/unet.yaml data/samples/shapes/shapes.csv -o masks/
data:
  train: ../data/samples/shapes/shapes.csv   # synthetic
  validation: 8
  input: image
  target: mask
  columns:
    image: {type: image, subtract: 0.5}
    mask: {type: mask, classes: {background: 0, disc: 1, box: 2}}
model:
  - random_flip
  - random_translation: {height_factor: 0.25, fill_mode: constant}   # what comes in from outside has no class
  - conv2d: {name: fine, filters: 8, kernel_size: 3, padding: same, activation: relu}
  - max_pool2d: 2
  - conv2d: {filters: 16, kernel_size: 3, padding: same, activation: relu}
  - conv2d_transpose: {name: coarse, filters: 8, kernel_size: 2, strides: 2, activation: relu}
  - concatenate: [fine, coarse]
  - conv2d: {filters: 8, kernel_size: 3, padding: same, activation: relu}
  - conv2d: {filters: auto, kernel_size: 1, activation: softmax}
training:
  optimizer: {adam: 0.02}
  schedule: cosine
  batch_size: 4
  epochs: 25
expect:
  - val_iou >= 0.9
