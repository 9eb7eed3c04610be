# A small Conv-TasNet, as an ESPnet config. equal_time.sh translates it for enhkit.
encoder: conv
encoder_conf: {channel: 128, kernel_size: 64, stride: 32}
decoder: conv
decoder_conf: {channel: 128, kernel_size: 64, stride: 32}
separator: tcn
separator_conf: {num_spk: 2, layer: 6, stack: 2, bottleneck_dim: 64, hidden_dim: 128, nonlinear: sigmoid}
criterions:
  - {name: si_snr, conf: {}, wrapper: pit, wrapper_conf: {}}

optim: adam
optim_conf: {lr: 2.0e-3}
batch_type: unsorted
batch_size: 4
num_workers: 0
num_iters_per_epoch: 50
max_epoch: 100000
best_model_criterion: [[valid, loss, min]]
keep_nbest_models: 1
use_matplotlib: false
use_tensorboard: false
