"""The built-in metrics."""

from collections.abc import Callable
from functools import partial

import numpy as np

from enhkit.metrics import perceptual, ratios
from enhkit.metrics.metric import Metric, Trial
from enhkit.metrics.waveforms import is_silent
from enhkit.metrics.words import count_word_errors, transcribe

_EXTRA = 'pip install ".[metrics]" in a clone of enhkit'


def _ratio(function: Callable[[np.ndarray, np.ndarray], float], trial: Trial) -> float:
    if trial.reference is None or is_silent(trial.reference):
        raise ValueError("the reference is silent")
    return -ratios.LIMIT_DB if is_silent(trial.estimate) else function(trial.estimate, trial.reference)


def _num_words(trial: Trial) -> int:
    _, count = count_word_errors(trial.text or "", "")
    if not count:
        raise ValueError("it has no transcript")
    return count


def _wer(trial: Trial) -> float:
    count = _num_words(trial)
    errors, _ = count_word_errors(trial.text or "", transcribe(trial.estimate, trial.rate))
    return 100 * errors / count


def _pesq(mode: str) -> Metric:
    return Metric(
        partial(perceptual.pesq, mode=mode), worst=perceptual.WORST_OPINION, modules=("pesq",), install=_EXTRA
    )


SI_SNR = Metric(partial(_ratio, ratios.si_snr), improvement="si_snri", worst=-ratios.LIMIT_DB)
SDR = Metric(partial(_ratio, ratios.sdr), improvement="sdri", worst=-ratios.LIMIT_DB)
PESQ_WB = _pesq("wb")
PESQ_NB = _pesq("nb")
STOI = Metric(partial(perceptual.stoi, extended=False), worst=0.0)
ESTOI = Metric(partial(perceptual.stoi, extended=True), worst=0.0)
DNSMOS = Metric(
    perceptual.dnsmos,
    needs="nothing",
    columns=("dnsmos_ovrl", "dnsmos_sig", "dnsmos_bak", "dnsmos_p808"),
    modules=("speechmos", "librosa", "requests"),
    install=_EXTRA,
    worst=perceptual.WORST_OPINION,
    large=True,
)
WER = Metric(
    _wer,
    needs="text",
    higher_is_better=False,
    weight=_num_words,
    modules=("transformers",),
    install='pip install ".[recipes]" in a clone of enhkit',
    worst=100.0,  # Every word is lost.
    large=True,
)
