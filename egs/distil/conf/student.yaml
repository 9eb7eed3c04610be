# A small student that learns from the bundled denoiser on noisy recordings alone. run.sh fills in their folder.
model:
  separator: {name: band-gru, size: 32, inner: 32, blocks: 1}
  loss:
    - {output: spectrum, criterion: compressed, weight: 100}
    - {output: waveform, criterion: thresholded_snr, weight: 0.05}

task: {name: distil, teacher: denoise}

data:
  batch_size: 4
  train: {name: folders, path: data/unlabelled, seconds: 2}

optimizer: {name: muon, lr: 5e-3, weight_decay: 0.02}
schedule: {name: linear, warmup_steps: 30}
trainer: {max_steps: 1000, validate_every: 250}
