# The bundled model: over an hour of one CPU core. run.sh fills in the data.
seed: 0

model:
  name: ppg
  # 40 log-mel bands against the level of the 0.8 s around them.
  encoder: {name: mfcc, hop: 160, bands: 40, coefficients: null, deltas: 0, level_frames: 40, reference_db: 0, floor_db: -50}
  network: {planes: [16, 16], stride: 2, convs: 1, kernel: 1, channels: 160, blocks: 8, block_kernel: 7, lstms: 0}
  masking: {count: 1, frames: 4, bands: 4, warp: 1}

data:
  batch_size: 24
  valid_batch_size: 4
  workers: 0
  train:
    name: phones-mixing
    audio: data/speech
    labels: data/phones.ctm
    ids: data/train.ids
    mixing:
      noise: data/noise/train
      rir: data/rir/train
      seconds: 2
      balance: 0.85
      snr_db: [3, 25]
      reverb: 0.15
      augment:
        speed: [0.88, 1.14]
        speech_eq_db: 6
        noise_speed: [0.7, 1.4]
        noise_eq_db: 10
        babble: 0.1
        hiss: 0.2
        hum: 0.04
        clicks: 0.03
        rumble: 0.2
        narrow_band: 0.08
        pauses: 0.2
        high_snr: 0.25
        no_noise: 0.35
  valid: {name: phones, audio: data/speech, labels: data/phones.ctm, ids: data/valid.ids}

optimizer: {name: muon, lr: 4e-3, weight_decay: 0.05}
schedule: {name: linear, warmup_steps: 60, hold: 0.15}
trainer: {max_steps: 10300, validate_every: 1000, monitor: accuracy, average: 0.995, precision: bf16}
