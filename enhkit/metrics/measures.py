"""The built-in metrics. Each refuses what its library would answer with a placeholder, a hang or a crash."""

import warnings
from contextlib import suppress
from functools import partial

import numpy as np

from enhkit.audio import resample
from enhkit.metrics.metric import Metric, Trial
from enhkit.metrics.words import count_word_errors, transcribe

_EXTRA = 'pip install ".[metrics]" in a clone of enhkit'
_SDR_TAPS = 512
_PESQ_SECONDS = 40  # The ITU's code has room for 50 utterances, and writes past its tables when there are more.


def _pair(trial: Trial) -> tuple[np.ndarray, np.ndarray]:
    assert trial.reference is not None
    if not np.ptp(trial.estimate):
        raise ValueError("the estimate is silent")
    return trial.estimate.astype(np.float64), trial.reference.astype(np.float64)


def _si_snr(trial: Trial) -> float:
    import torch

    from enhkit.losses import si_snr

    return float(si_snr(*(torch.from_numpy(signal / signal.std()) for signal in _pair(trial))))


def _sdr(trial: Trial) -> float:
    import fast_bss_eval
    import torch

    if len(trial.estimate) < 2 * _SDR_TAPS:
        raise ValueError(f"it is too short for the {_SDR_TAPS} taps of BSS Eval's filter")
    estimate, reference = (torch.from_numpy(signal / signal.std())[None] for signal in _pair(trial))
    return float(fast_bss_eval.sdr(reference, estimate, filter_length=_SDR_TAPS, clamp_db=80))


def _pesq(mode: str, trial: Trial) -> float:
    import pesq

    if mode == "wb" and trial.rate < 16000:
        raise ValueError(f"wide-band PESQ needs 16 kHz or more, and this is {trial.rate} Hz: use pesq_nb")
    rate = 16000 if trial.rate >= 16000 else 8000
    pair = np.stack([resample(signal, trial.rate, rate) for signal in _pair(trial)])
    if pair.shape[1] < rate // 4:
        raise ValueError("it is shorter than the quarter second that PESQ needs")
    scores = []
    for estimate, reference in np.array_split(pair, -(-pair.shape[1] // (_PESQ_SECONDS * rate)), 1):
        if reference.any():
            if not estimate.any():
                raise ValueError("a long stretch of the estimate is silent")
            with suppress(pesq.NoUtterancesError):
                scores.append(pesq.pesq(rate, reference, estimate, mode))
    if not scores:
        raise ValueError("PESQ finds no speech in the reference")
    return float(np.mean(scores))


def _stoi(extended: bool, trial: Trial) -> float:
    import pystoi

    estimate, reference = _pair(trial)
    too_short = ValueError("the reference has less than the 0.4 s of speech that STOI needs")
    if len(estimate) < 0.4 * trial.rate:
        raise too_short
    random_state = np.random.get_state()  # ESTOI dithers with NumPy's global generator.
    np.random.seed(0)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "Not enough STFT frames")
            return float(pystoi.stoi(reference, estimate, trial.rate, extended))
    except RuntimeWarning:
        raise too_short from None
    finally:
        np.random.set_state(random_state)


def _dnsmos(trial: Trial) -> list[float]:
    import enhkit.inference.runtime  # noqa: F401  # speechmos would import onnxruntime with its telemetry on.

    # isort: split
    from speechmos import dnsmos

    audio = resample(trial.estimate, trial.rate, 16000)
    if len(audio) < 4000 or not np.ptp(audio):
        raise ValueError("it is silent or shorter than a quarter second")
    scores = dnsmos.run(audio / max(1.0, np.abs(audio).max()), 16000)
    return [float(scores[f"{name}_mos"]) for name in ("ovrl", "sig", "bak", "p808")]


def _wer(trial: Trial) -> float:
    if not _num_words(trial):
        raise ValueError("it has no transcript")
    errors, words = count_word_errors(trial.text or "", transcribe(trial.estimate, trial.rate))
    return 100 * errors / words


def _num_words(trial: Trial) -> int:
    return count_word_errors(trial.text or "", "")[1]


SI_SNR = Metric(_si_snr, improvement="si_snri")
SDR = Metric(_sdr, improvement="sdri")
PESQ_WB = Metric(partial(_pesq, "wb"), modules=("pesq",), install=_EXTRA)
PESQ_NB = Metric(partial(_pesq, "nb"), modules=("pesq",), install=_EXTRA)
STOI = Metric(partial(_stoi, False))
ESTOI = Metric(partial(_stoi, True))
DNSMOS = Metric(
    _dnsmos,
    needs="nothing",
    columns=("dnsmos_ovrl", "dnsmos_sig", "dnsmos_bak", "dnsmos_p808"),
    modules=("speechmos", "librosa", "requests"),
    install=_EXTRA,
)
WER = Metric(
    _wer,
    needs="text",
    higher_is_better=False,
    weight=_num_words,
    modules=("transformers",),
    install='pip install ".[recipes]" in a clone of enhkit',
)
