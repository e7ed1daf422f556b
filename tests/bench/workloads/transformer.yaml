data:
  train: ${DATA}/transformer.h5
  input: x
  target: y
model:
  - transformer_encoder:
      {layers: 4, num_heads: 4, intermediate_dim: 1024, dropout: 0.1, activation: gelu, normalize_first: true}
  - global_average_pool
  - dense: {units: 10, activation: softmax}
training: {optimizer: {adam: {learning_rate: 1e-4}}, batch_size: 32}
