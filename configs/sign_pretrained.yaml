# Sign language translation from video files: a frozen ResNet reads each frame, and a transformer writes the sentence.
# The three synthetic videos only show the layout: a table of video files and sentences. Set SIGNS to your own.
# The first run downloads the ResNet (45 MiB). It is computed once for each frame, so later epochs cost only the rest.
#
#   trainer fit configs/sign_pretrained.yaml
#   trainer predict configs/sign_pretrained.yaml data/samples/signs/video1.mp4
data:
  train: ${SIGNS:-../data/samples/signs/videos.csv}
  validation: ${SIGNS_DEV:-../data/samples/signs/videos.csv}
  input: video
  target: sentence
  columns:
    video: {type: frames, fps: 12.5, max_length: 300}   # the ResNet supplies the size and the scaling
    sentence: {type: text, max_length: 50}
model:
  - time_distributed:
      name: frames
      layers:
        - pretrained: {name: resnet, model: timm/resnet18.a1_in1k, trainable: false}
  - dense: {name: projection, units: 256}
  - layer_norm
  - position_embedding: sine
  - transformer_encoder: {name: encoder, layers: 3, num_heads: 8, intermediate_dim: 1024, dropout: 0.1,
                          normalize_first: true}
  - transformer_decoder: {name: decoder, layers: 3, num_heads: 8, intermediate_dim: 1024, dropout: 0.1,
                          normalize_first: true, beam_width: 3, max_length: 50}
training:
  metrics: [bleu, rouge_l, wer, perplexity]
  optimizer: {adamw: {learning_rate: 5e-4, beta_2: 0.98, global_clipnorm: 5}}
  schedule: {cosine: {warmup_steps: 50}}
  batch_size: 16
  epochs: 100
  validate_every: 5 epochs
  checkpoint_every: 10min
