# Enhancement through Tacotron's second decoder: mel encoder, separator, post-net, Griffin-Lim.
model:
  encoder: mel
  separator: {name: rnn, hidden: 128, cell: gru, causal: false}
  decoder: {name: postnet, cbhg: {kernels: 4, channels: 32, projection: 64, highways: 2, hidden: 64}}
  loss: [{output: spectrum, criterion: l1}]  # No gradient passes Griffin-Lim. The post-net adds its own L1.
data:
  train: {name: mixing, speech: data/speech/train, noise: data/noise/train}
  batch_size: 8
optimizer: {name: adamw, lr: 2e-3}
trainer: {max_steps: 20000, validate_every: 1000}
