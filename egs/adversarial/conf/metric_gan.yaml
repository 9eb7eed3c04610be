# The bundled denoiser, fine-tuned against a network that learns to predict PESQ. run.sh fills in the data folders.
init: denoise

task:
  name: adversarial
  discriminators:
    - {name: metric_gan, metric: pesq_wb, channels: 8, weight: 30}
  optimizer: {lr: 3e-3}
  warmup_steps: 60  # An untrained discriminator would only mislead the model.

data:
  batch_size: 4
  train:
    name: mixing
    speech: data/speech/train
    noise: data/noise/train
    seconds: 2
    snr_db: [0, 20]
    level_db: [-25, -25]  # The model's own loss depends on the level.
    augment: {noise_speed: [0.6, 1.5], noise_eq_db: 12, second_noise: 0.5, babble: 0.16, resampled: 0.6}
  valid:
    name: mixing
    speech: data/speech/dev
    noise: data/noise/dev
    count: 24
    level_db: [-25, -25]

optimizer: {name: adamw, lr: 1e-4}
schedule: {name: linear, hold: 0.5}
trainer: {max_steps: 360, validate_every: 120, monitor: pesq_wb}
