# The bundled model. run.sh fills in the data.
seed: 0

model:
  name: ppg
  # 64 log-mel bands against the level of the 0.8 s around them.
  encoder: {name: mfcc, hop: 160, bands: 64, coefficients: null, deltas: 0, level_frames: 40, reference_db: 0, floor_db: -50}
  network: {planes: [16, 32, 48], convs: 1, kernel: 1, channels: 192, blocks: 9, lstms: 0, dropout: 0.1}
  masking: {count: 2, frames: 8, bands: 10, warp: 2}

data:
  batch_size: 96
  valid_batch_size: 16
  workers: 3
  train:
    name: phones-mixing
    audio: data/speech
    labels: data/phones.ctm
    ids: data/train.ids
    mixing:
      noise: data/noise/train
      rir: data/rir/train
      seconds: 3
      snr_db: [0, 25]
      reverb: 0.25
      augment:
        speed: [0.84, 1.19]
        speech_eq_db: 8
        noise_speed: [0.7, 1.4]
        noise_eq_db: 10
        babble: 0.1
        hiss: 0.2
        hum: 0.04
        clicks: 0.03
        rumble: 0.2
        narrow_band: 0.08
        pauses: 0.25
        high_snr: 0.25
        no_noise: 0.25
  valid: {name: phones, audio: data/speech, labels: data/phones.ctm, ids: data/valid.ids}

optimizer: {name: muon, lr: 4e-3, weight_decay: 0.1}
schedule: {name: linear, warmup_steps: 100}
trainer: {max_steps: 8000, validate_every: 1000, monitor: accuracy, average: 0.995}
