"""Reading, writing and resampling audio, whole or in blocks, and Kaldi's tables. Nothing here imports torch.

Samples are float32, `(samples, channels)`, with full scale at 1.
"""

from enhkit.audio.bit_rates import parse_bit_rate
from enhkit.audio.corpus import field_folders, field_paths, field_tables, list_recordings
from enhkit.audio.formats import AUDIO_SUFFIXES, VIDEO_SUFFIXES, WRITABLE_SUFFIXES, AudioInfo, find_audio, output_suffix
from enhkit.audio.joined import Joined
from enhkit.audio.kaldi import Segment, read_scp, read_segments, read_table
from enhkit.audio.reading import AudioReader, audio_info, read_audio
from enhkit.audio.resampling import resample, resample_blocks
from enhkit.audio.rttm import write_rttm
from enhkit.audio.samples import (
    MAX_CHANNELS,
    MAX_RATE,
    MIN_RATE,
    AudioWarning,
    check_finite,
    check_limits,
    quantize,
    to_float,
)
from enhkit.audio.sources import STDIO, Archived, Command, Source
from enhkit.audio.text import Interval, decode_text, parse_ctm, read_bytes, read_ctm, read_text, text_lines
from enhkit.audio.writing import AudioWriter, write_audio

__all__ = [
    "AUDIO_SUFFIXES",
    "MAX_CHANNELS",
    "MAX_RATE",
    "MIN_RATE",
    "STDIO",
    "VIDEO_SUFFIXES",
    "WRITABLE_SUFFIXES",
    "Archived",
    "AudioInfo",
    "AudioReader",
    "AudioWarning",
    "AudioWriter",
    "Command",
    "Interval",
    "Joined",
    "Segment",
    "Source",
    "audio_info",
    "check_finite",
    "check_limits",
    "decode_text",
    "field_folders",
    "field_paths",
    "field_tables",
    "find_audio",
    "list_recordings",
    "output_suffix",
    "parse_bit_rate",
    "parse_ctm",
    "quantize",
    "read_audio",
    "read_bytes",
    "read_ctm",
    "read_scp",
    "read_segments",
    "read_table",
    "read_text",
    "resample",
    "resample_blocks",
    "text_lines",
    "to_float",
    "write_audio",
    "write_rttm",
]
