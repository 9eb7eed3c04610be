"""The core's own parts, registered through the same hook as a plugin's."""

from enhkit.registry.hooks import Record, hookimpl

_PARTS = {
    "bundled": [
        ("denoise", ":bundled/denoise", "Removes noise from speech; causal, 32 ms"),
        ("two-talker", ":bundled/two-talker", "Separates two people talking at once"),
    ],
    "model": [("enhancement", ".models.enhancement:EnhancementModel", "Encoder, separator and decoder")],
    "encoder": [
        ("stft", ".encoders.stft:StftEncoder", "Short-time Fourier transform"),
        ("conv", ".encoders.conv:ConvEncoder", "Learned filterbank"),
    ],
    "decoder": [
        ("stft", ".decoders.stft:StftDecoder", "Inverse short-time Fourier transform"),
        ("conv", ".decoders.conv:ConvDecoder", "Learned filterbank with overlap-add"),
    ],
    "separator": [
        ("rnn", ".separators.rnn:RnnSeparator", "LSTM or GRU masks, with noise and dereverberation masks"),
        ("band-gru", ".separators.band_gru:BandGru", "Light causal network of the bundled denoiser"),
        ("tcn", ".separators.tcn:Tcn", "Conv-TasNet's temporal convolutional network"),
        ("dprnn", ".separators.dprnn:Dprnn", "Dual-path RNN"),
        ("transformer", ".separators.transformer:Transformer", "Transformer masks"),
        ("conformer", ".separators.conformer:Conformer", "Conformer masks"),
        ("sepformer", ".separators.sepformer:SepFormer", "Dual-path Transformer"),
        ("tfgridnet", ".separators.tfgridnet:TfGridNet", "TF-GridNet complex spectral mapping"),
        ("grid-mask", ".separators.grid_mask:GridMask", "TF-GridNet's blocks as a light mask network"),
        ("pitch-grid", ".separators.pitch_grid:PitchGrid", "Splits two talkers by pitch, and follows them by voice"),
        ("bsrnn", ".separators.bsrnn:Bsrnn", "Band-split RNN"),
        ("dccrn", ".separators.dccrn:Dccrn", "Deep complex convolution recurrent network"),
        ("beamformer", ".separators.beamformer:Beamformer", "Mask network, optional WPE, then a beamformer"),
    ],
    "target": [
        ("ibm", ".losses.labels:Ibm", "Ideal binary mask"),
        ("irm", ".losses.labels:Irm", "Ideal ratio mask"),
        ("iam", ".losses.labels:Iam", "Ideal amplitude mask"),
        ("psm", ".losses.labels:Psm", "Phase-sensitive mask"),
        ("npsm", ".losses.labels:Npsm", "Non-negative phase-sensitive mask"),
        ("psm^2", ".losses.labels:PowerPsm", "Phase-sensitive power mask, for beamformers"),
        ("cirm", ".losses.labels:Cirm", "Complex ideal ratio mask"),
    ],
    "criterion": [
        ("mse", ".losses.distances:Mse", "Mean squared error"),
        ("log_mse", ".losses.distances:LogMse", "Mean squared error in dB"),
        ("l1", ".losses.distances:L1", "Mean absolute error"),
        ("bce", ".losses.distances:Bce", "Binary cross-entropy on logits"),
        ("si_snr", ".losses.snr:SiSnr", "Negative scale-invariant SNR"),
        ("snr", ".losses.snr:Snr", "Negative SNR"),
        ("thresholded_snr", ".losses.snr:ThresholdedSnr", "Negative SNR with a soft ceiling"),
        ("frame_pit", ".losses.frame_pit:FramePit", "Error of two sources, with each frame in its better order"),
        ("compressed", ".losses.spectral:Compressed", "Error of power-compressed spectra"),
        ("multi_resolution_stft", ".losses.spectral:MultiResolutionStft", "Magnitude error at several window sizes"),
        ("loudness", ".losses.loudness:Loudness", "Audible difference in Bark bands, after PESQ's model"),
    ],
    "dataset": [
        ("folders", ".data.folders:Folders", "Paired folders: noisy/ and clean/, or mix/, s1/, s2/"),
        ("kaldi", ".data.kaldi:Kaldi", "A Kaldi or ESPnet data directory"),
        ("mixing", ".data.mixing:Mixing", "Speech, noise and room responses, mixed on the fly"),
    ],
    "metric": [
        ("si_snr", ".metrics.measures:SI_SNR", "Scale-invariant SNR in dB"),
        ("sdr", ".metrics.measures:SDR", "BSS Eval signal-to-distortion ratio in dB"),
        ("pesq_wb", ".metrics.measures:PESQ_WB", "Wide-band PESQ"),
        ("pesq_nb", ".metrics.measures:PESQ_NB", "Narrow-band PESQ"),
        ("stoi", ".metrics.measures:STOI", "Short-time objective intelligibility"),
        ("estoi", ".metrics.measures:ESTOI", "Extended STOI"),
        ("dnsmos", ".metrics.measures:DNSMOS", "Predicted opinion scores; needs no reference"),
        ("wer", ".metrics.measures:WER", "Word error rate of Whisper, in percent; needs --text"),
    ],
    "command": [
        ("enhance", ".cli.enhance:enhance", "Clean recordings"),
        ("separate", ".cli.separate:separate", "Split recordings into one file for each talker"),
        ("stream", ".cli.stream:stream", "Clean raw 16-bit audio live, from stdin to stdout"),
        ("dereverb", ".cli.dereverb:dereverb", "Remove reverberation with WPE; needs no model"),
        ("train", ".cli.train:train", "Train a model, or resume its training"),
        ("mix", ".cli.mix:mix", "Write a fixed set of mixtures"),
        ("score", ".cli.score:score", "Measure quality and intelligibility"),
        ("export", ".cli.export:export", "Write a model as one ONNX file"),
        ("list", ".cli.listing:list_parts", "Show the installed models, parts and commands"),
        ("info", ".cli.info:info", "Show a model's size, cost and latency"),
        ("new", ".cli.new:new", "Write a separator plugin to start from"),
        ("check", ".cli.check:check", "Test a separator against the framework's rules"),
    ],
}


@hookimpl
def enhkit_records() -> list[Record]:
    return [
        Record(kind, name, f"enhkit{target}", summary)
        for kind, parts in _PARTS.items()
        for name, target, summary in parts
    ]
