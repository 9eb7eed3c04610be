# The bundled `deepxi` model: a causal ResNet small enough to train on a CPU, whose input ignores level.
model:
  encoder: {name: stft, window: 512, hop: 256, shape: symmetric_hamming}
  separator: {name: deepxi, features: relative, depth: 5, width: 192, bottleneck: 96}
  loss:
    - {output: logits, target: mapped_snr, criterion: bce}
    # The gain is differentiable, so the audio can say which errors in ξ are heard.
    - {output: waveform, criterion: loudness, weight: 0.15}
    - {output: waveform, criterion: {name: thresholded_snr, max_db: 35}, weight: 0.012}

data:
  train:
    name: mixing
    speech: corpus/speech/train
    noise: corpus/noise/train
    seconds: 2.5
    snr_db: [-5, 20]
    residual_db: -30  # Floors ξ, so that the network spends nothing on telling -40 dB from -80.
    augment:
      speed: [0.85, 1.18]
      speech_eq_db: 7
      noise_speed: [0.5, 1.6]
      noise_eq_db: 12
      second_noise: 0.5
      babble: 0.2
      hiss: 0.15
      hum: 0.04
      clicks: 0.03
      rumble: 0.4
      wind: 0.08
      narrow_band: 0.08
      resampled: 0.7
      pauses: 0.4
      dropouts: 0.02
      high_snr: 0.15
      no_noise: 0.01
      no_speech: 0.01
  valid:
    name: mixing
    speech: corpus/speech/dev
    noise: corpus/noise/dev
    snr_db: [0, 20]
    residual_db: -30
    count: 32
    augment: {babble: 0.2, hiss: 0.1, rumble: 0.4, pauses: 0.4, resampled: 0.7}
  batch_size: 12
  workers: 0

optimizer: {name: muon, lr: 3e-3, weight_decay: 0.05}
schedule: {name: linear, warmup_steps: 30, hold: 0.1}
trainer: {max_steps: 15000, validate_every: 2500, precision: bf16, average: 0.998}
