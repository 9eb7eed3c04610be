"""Measures of quality and intelligibility, and scoring whole folders with them."""

from typing import TYPE_CHECKING

from enhkit.lazy import lazy_names

if TYPE_CHECKING:
    from enhkit.metrics.metric import Metric as Metric
    from enhkit.metrics.metric import Trial as Trial
    from enhkit.metrics.metric import load_metric as load_metric
    from enhkit.metrics.metric import metric_columns as metric_columns
    from enhkit.metrics.pairing import pair_recordings as pair_recordings
    from enhkit.metrics.scores import Scores as Scores
    from enhkit.metrics.scores import score_recordings as score_recordings
    from enhkit.metrics.scoring import score_arrays as score_arrays
    from enhkit.metrics.words import count_word_errors as count_word_errors
    from enhkit.metrics.words import transcribe as transcribe
    from enhkit.metrics.words import word_error_rate as word_error_rate
else:
    __getattr__, __all__ = lazy_names(
        __name__,
        {
            ".metric": "Metric Trial load_metric metric_columns",
            ".pairing": "pair_recordings",
            ".scores": "Scores score_recordings",
            ".scoring": "score_arrays",
            ".words": "count_word_errors transcribe word_error_rate",
        },
    )
