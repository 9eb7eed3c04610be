format: 1
plugins:
  enhkit: 0.1.0
model:
  name: enhancement
  encoder:
    name: stft
    window: 640
    hop: 320
    fft: null
    shape: sqrt_hann
    align: causal
  decoder: null
  rate: 16000
  num_sources: 2
  loss:
  - output: waveform
    criterion:
      name: thresholded_snr
      max_db: 30.0
    target: null
    weight: 1.0
    stft_consistency: false
  loss_type: null
  mask_type: null
  stft_consistency: false
  assignment: pit
  mixture_consistency: false
  ref_channel: 0
  heads: null
  separator:
    name: rnn
    hidden: 128
    layers: 3
    cell: lstm
    causal: false
    dropout: 0.0
    activation: sigmoid
    num_noises: 0
    num_dereverb: 0
