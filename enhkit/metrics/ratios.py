"""SI-SNR and SDR of two waveforms of one length, neither of them silent. Both are exact at any length."""

import math

import numpy as np
import scipy.linalg

from enhkit.metrics.waveforms import blocks_of, correlate

#: Ratios level off here, as the training losses do.
LIMIT_DB = 80.0
SDR_TAPS = 512


def _decibels(explained: float) -> float:
    """The ratio in dB of signal to error, given the share of the estimate's energy that the reference explains."""
    limit = 10 ** (-LIMIT_DB / 10)
    explained = min(max(explained, limit), 1 - limit)
    return 10 * math.log10(explained / (1 - explained))


def _mean(waveform: np.ndarray) -> float:
    return sum(block.sum() for block in blocks_of(waveform)) / len(waveform)


def si_snr(estimate: np.ndarray, reference: np.ndarray) -> float:
    """Scale-invariant SNR in dB, means removed (Le Roux, Wisdom, Erdogan and Hershey, 2019)."""
    means = np.array([[_mean(estimate)], [_mean(reference)]])
    products = np.zeros((2, 2))
    for blocks in zip(blocks_of(estimate), blocks_of(reference), strict=True):
        centred = np.stack(blocks) - means
        products += centred @ centred.T
    return _decibels(products[0, 1] ** 2 / (products[0, 0] * products[1, 1]))


def sdr(estimate: np.ndarray, reference: np.ndarray) -> float:
    """BSS Eval's SDR in dB (Vincent, Gribonval and Févotte, 2006): the reference may pass through any short filter."""
    if len(estimate) < 2 * SDR_TAPS:
        raise ValueError(f"it is too short for the {SDR_TAPS} taps of BSS Eval's filter")
    autocorrelation = correlate(reference, reference, range(SDR_TAPS))
    cross_correlation = correlate(estimate, reference, range(SDR_TAPS))
    taps = np.linalg.solve(scipy.linalg.toeplitz(autocorrelation), cross_correlation)
    energy = sum(block @ block for block in blocks_of(estimate))
    return _decibels(taps @ cross_correlation / energy)
