# Sign language translation at full size: video frames through AlexNet into a GRU encoder and decoder with attention.
# The three synthetic videos only show the layout: a table of frame folders and sentences. Set SIGNS to your own.
# sign_pretrained.yaml does the same from video files, with a pretrained front end and a transformer.
#
# To start from a front end that was trained on images, with layers of the same names, add
#   --set 'training.init={path: alexnet.h5, partial: true}'
data:
  train: ${SIGNS:-../data/samples/signs/signs.csv}
  validation: ${SIGNS_DEV:-../data/samples/signs/signs.csv}
  input: frames
  target: sentence
  columns:
    frames: {type: frames, size: [227, 227], channels: 3, max_length: 300, reverse: true}
    sentence: {type: text, max_length: 50}
model:
  - time_distributed:
      name: alexnet
      layers:
        - conv2d: {name: conv1, filters: 96, kernel_size: 11, strides: 4, activation: relu}
        - local_response_norm
        - max_pool2d: {pool_size: 3, strides: 2}
        - conv2d: {name: conv2, filters: 256, kernel_size: 5, padding: same, groups: 2, activation: relu}
        - local_response_norm
        - max_pool2d: {pool_size: 3, strides: 2}
        - conv2d: {name: conv3, filters: 384, kernel_size: 3, padding: same, activation: relu}
        - conv2d: {name: conv4, filters: 384, kernel_size: 3, padding: same, groups: 2, activation: relu}
        - conv2d: {name: conv5, filters: 256, kernel_size: 3, padding: same, groups: 2, activation: relu}
        - max_pool2d: {pool_size: 3, strides: 2}
        - flatten
        - dense: {name: fc6, units: 4096, activation: relu}
        - dropout: 0.5
        - dense: {name: fc7, units: 4096, activation: relu}
  - gru: {name: encoder, units: 1000, layers: 4, residual: true, dropout: 0.2, return_sequences: true}
  - decoder: {name: decoder, cell: gru, units: 1000, layers: 4, residual: true, dropout: 0.2,
              attention: luong, beam_width: 3, max_length: 50}
training:
  metrics: [bleu, rouge_l, perplexity]
  optimizer: {adam: {learning_rate: 1e-5, global_clipnorm: 5}}
  batch_size: 1
  max_steps: 150000
  validate_every: 5000 steps
  checkpoint_every: 10min
