format: 1
plugins:
  enhkit: 0.1.0
model:
  name: enhancement
  encoder:
    name: stft
    window: 64
    hop: 32
    fft: null
    shape: sqrt_hann
    align: causal
  decoder: null
  rate: 16000
  num_sources: 1
  loss: null
  loss_type: null
  mask_type: null
  stft_consistency: false
  assignment: pit
  mixture_consistency: false
  ref_channel: 0
  heads: null
  separator:
    name: rnn
    hidden: 16
    layers: 1
    cell: gru
    causal: true
    dropout: 0.1
    activation: sigmoid
    num_noises: 0
    num_dereverb: 0
