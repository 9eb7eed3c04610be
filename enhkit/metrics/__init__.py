"""Measures of quality and intelligibility, and scoring whole folders with them."""

from enhkit.metrics.metric import Metric, Trial, load_metric, metric_columns
from enhkit.metrics.pairing import pair_recordings
from enhkit.metrics.scores import Scores, score_recordings
from enhkit.metrics.scoring import score_arrays
from enhkit.metrics.words import count_word_errors, transcribe, word_error_rate

__all__ = [
    "Metric",
    "Scores",
    "Trial",
    "count_word_errors",
    "load_metric",
    "metric_columns",
    "pair_recordings",
    "score_arrays",
    "score_recordings",
    "transcribe",
    "word_error_rate",
]
