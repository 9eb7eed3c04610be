# FastEnhancer (Ahn et al., 2025): the releases of github.com/aask1357/fastenhancer
# This is the graph of spectra in sizes T, B and S. For the others, `--as fastenhancer` adapts it to the graph's shapes.
rate: 16000
hop: 256
window: 512
window_shape: hann
padding: reflect
graphs:
  - input: spec_in
    output: spec_out
    states:
      cache_in_*: cache_out_*
