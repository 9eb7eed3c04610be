"""Metrics."""

PARTS: dict[str, list[tuple[str, str, str]]] = {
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
}
