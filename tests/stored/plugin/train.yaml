model:
  rate: 16000
  num_sources: 1  # 1 removes noise; 2 separates two talkers
  encoder: {name: stft, window: 512, hop: 256}
  separator: {name: "stored-net", hidden: 128, layers: 2}
  loss_type: si_snr

data:
  train:
    name: mixing
    speech: data/speech  # a subfolder for each speaker
    noise: data/noise
    seconds: 2
    snr_db: [-5, 15]
    augment: {speed: [0.6, 1.2], speech_eq_db: 12, noise_speed: [0.5, 2], noise_eq_db: 12, hiss: 0.2}
  batch_size: 8

optimizer: {name: adamw, lr: 3e-3}
trainer: {max_steps: 500, validate_every: 250}
