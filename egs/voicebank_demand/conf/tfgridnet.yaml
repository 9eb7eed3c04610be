# TF-GridNet (Wang et al., 2023) at its published size, with windows of 32 ms. run.sh fills in the paths.
model:
  encoder: {name: stft, window: 512, hop: 128}
  separator: tfgridnet
  loss:
    - {output: spectrum, criterion: compressed, weight: 100, stft_consistency: true}
    - {output: waveform, criterion: thresholded_snr, weight: 0.05}
data:
  train: {name: folders, path: data/train, seconds: 2}
  valid: {name: folders, path: data/valid}
  batch_size: 4
  workers: 2
optimizer: {name: adamw, lr: 1e-3, weight_decay: 0.01}
schedule: {name: cosine, warmup_steps: 2000}
trainer: {max_epochs: 60, validate_every: epoch}
