"""The generic model, and the parts of its losses and transforms."""

PARTS: dict[str, list[tuple[str, str, str]]] = {
    "model": [("enhancement", ".models.enhancement:EnhancementModel", "Encoder, separator and decoder")],
    "encoder": [
        ("stft", ".encoders.stft:StftEncoder", "Short-time Fourier transform"),
        ("conv", ".encoders.conv:ConvEncoder", "Learned filterbank"),
    ],
    "decoder": [
        ("stft", ".decoders.stft:StftDecoder", "Inverse short-time Fourier transform"),
        ("conv", ".decoders.conv:ConvDecoder", "Learned filterbank with overlap-add"),
    ],
    "target": [
        ("ibm", ".losses.labels:Ibm", "Ideal binary mask"),
        ("irm", ".losses.labels:Irm", "Ideal ratio mask"),
        ("iam", ".losses.labels:Iam", "Ideal amplitude mask"),
        ("psm", ".losses.labels:Psm", "Phase-sensitive mask"),
        ("npsm", ".losses.labels:Npsm", "Non-negative phase-sensitive mask"),
        ("psm^2", ".losses.labels:PowerPsm", "Phase-sensitive power mask, for beamformers"),
        ("cirm", ".losses.labels:Cirm", "Complex ideal ratio mask"),
        ("activity", ".losses.activity:Activity", "In which frames a signal speaks"),
    ],
    "criterion": [
        ("mse", ".losses.distances:Mse", "Mean squared error"),
        ("log_mse", ".losses.distances:LogMse", "Mean squared error in dB"),
        ("l1", ".losses.distances:L1", "Mean absolute error"),
        ("bce", ".losses.distances:Bce", "Binary cross-entropy on logits"),
        ("si_snr", ".losses.snr:SiSnr", "Negative scale-invariant SNR"),
        ("snr", ".losses.snr:Snr", "Negative SNR"),
        ("thresholded_snr", ".losses.snr:ThresholdedSnr", "Negative SNR with a soft ceiling"),
        ("compressed", ".losses.spectral:Compressed", "Error of power-compressed spectra"),
        ("multi_resolution_stft", ".losses.spectral:MultiResolutionStft", "Magnitude error at several window sizes"),
        ("loudness", ".losses.loudness:Loudness", "Audible difference in Bark bands, after PESQ's model"),
    ],
}
