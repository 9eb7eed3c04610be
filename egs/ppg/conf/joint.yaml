# One model for enhanced speech and its PPG: the bundled denoiser and PPG model, tuned together on aligned speech.
init: denoise

model:
  heads:
    ppg: {init: ppg, frozen: false, loss: own, weight: 1}

data:
  batch_size: 32
  train:
    name: phones-mixing
    audio: data/speech
    labels: data/phones.ctm
    ids: data/train.ids
    mixing: {noise: data/noise/train, seconds: 3, snr_db: [-5, 20], level_db: [-25, -25]}
  valid:
    name: phones-mixing
    audio: data/speech
    labels: data/phones.ctm
    ids: data/valid.ids
    mixing: {noise: data/noise/dev, seconds: 4, snr_db: [0, 20], level_db: [-25, -25], count: 64}

optimizer: {name: muon, lr: 5e-4}
schedule: {name: linear, warmup_steps: 50}
trainer: {max_steps: 2000, validate_every: 500}
