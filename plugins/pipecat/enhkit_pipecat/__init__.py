"""enhkit's live models as an audio filter of Pipecat's transports."""

from enhkit import MissingPackageError

try:
    from enhkit_pipecat.audio_filter import EnhkitFilter
except ModuleNotFoundError as error:
    if error.name != "pipecat":
        raise
    raise MissingPackageError("enhkit_pipecat needs Pipecat: pip install pipecat-ai") from error

__all__ = ["EnhkitFilter"]
