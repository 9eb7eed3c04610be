"""Measures of quality and intelligibility, and scoring whole folders with them."""

from enhkit.metrics.words import count_word_errors, transcribe, word_error_rate

__all__ = ["count_word_errors", "transcribe", "word_error_rate"]
