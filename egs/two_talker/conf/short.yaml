# First stage of the bundled two-talker model: many short mixtures. run.sh fills in the data folders.
seed: 0

model:
  num_sources: 2
  encoder: {name: stft, window: 640, hop: 320}
  separator: {name: rnn, hidden: 128, layers: 3, causal: false}
  loss:
    - {output: waveform, criterion: {name: thresholded_snr, max_db: 30}}

data:
  batch_size: 16
  workers: 0
  train:
    name: mixing
    speech: data/speech/train
    seconds: 1.98
    augment: {speed: [0.8, 1.15], speech_eq_db: 3, fewer_talkers: 0.02}
  valid: {name: mixing, speech: data/speech/dev, seconds: 4, count: 48}

optimizer: {name: muon, lr: 4e-3, weight_decay: 0.05, betas: [0.9, 0.99]}
schedule: {name: linear, warmup_steps: 30, hold: 0.3, floor: 0.4}
trainer: {max_steps: 3200, validate_every: 250, monitor: si_snr, average: 0.99, clip: 5, precision: bf16}
