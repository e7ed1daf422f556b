# Translate weather reports from English to German with a small transformer, in subwords.
#
#   trainer fit configs/transformer.yaml
#   echo "there will be fog in the south tomorrow" > new.en
#   trainer predict configs/transformer.yaml '{english: new.en}'
data:
  train: {english: ../data/samples/weather.en, german: ../data/samples/weather.de}   # synthetic
  validation: 0.15
  input: english
  target: german
  columns: {english: {type: text, tokenize: bpe}, german: {type: text, tokenize: bpe}}
model:
  - embedding: {units: 32, scale: true}
  - position_embedding: sine
  - transformer_encoder: {layers: 1, num_heads: 4, intermediate_dim: 64, normalize_first: true}
  - transformer_decoder: {layers: 1, num_heads: 4, intermediate_dim: 64, normalize_first: true,
                          tie_embeddings: true, beam_width: 3, max_length: 16}
training:
  metrics: [bleu, perplexity]
  optimizer: {adam: {learning_rate: 0.01, beta_2: 0.98}}
  schedule: {cosine: {warmup_steps: 20}}
  epochs: 24
  validate_every: 8 epochs
expect:
  - val_bleu >= 90
