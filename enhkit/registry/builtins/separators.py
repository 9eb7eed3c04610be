"""The separators."""

PARTS: dict[str, list[tuple[str, str, str]]] = {
    "separator": [
        ("rnn", ".separators.rnn:RnnSeparator", "LSTM or GRU masks, with noise and dereverberation masks"),
        ("band-gru", ".separators.band_gru:BandGru", "Light causal network of the bundled denoiser"),
        ("band-filter", ".separators.band_filter:BandFilter", "Two-way band network with a filter on the low bins"),
        ("tcn", ".separators.tcn:Tcn", "Conv-TasNet's temporal convolutional network"),
        ("dprnn", ".separators.dprnn:Dprnn", "Dual-path RNN"),
        ("transformer", ".separators.transformer:Transformer", "Transformer masks"),
        ("conformer", ".separators.conformer:Conformer", "Conformer masks"),
        ("sepformer", ".separators.sepformer:SepFormer", "Dual-path Transformer"),
        ("tfgridnet", ".separators.tfgridnet:TfGridNet", "TF-GridNet complex spectral mapping"),
        ("bsrnn", ".separators.bsrnn:Bsrnn", "Band-split RNN"),
        ("dccrn", ".separators.dccrn:Dccrn", "Deep complex convolution recurrent network"),
        ("beamformer", ".separators.beamformer:Beamformer", "Mask network, optional WPE, then a beamformer"),
    ],
}
