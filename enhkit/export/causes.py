"""Saying in one line why a model's own code failed."""

import re
import traceback
from pathlib import Path

import torch

import enhkit

_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")
_MAX_CHARACTERS = 300
#: Code under these folders is not the model's own.
_FRAMEWORK = [
    Path(torch.__file__).parent,
    *(Path(enhkit.__file__).with_name(name) for name in ("export", "layers", "interfaces")),
]


def describe(error: BaseException) -> str:
    """The innermost cause, and the line of the model's code that led to it where there is one."""
    while error.__cause__:
        error = error.__cause__
    lines = _COLOUR_CODE.sub("", str(error)).strip().splitlines()
    cause = ": ".join([type(error).__name__, *lines[:1]])[:_MAX_CHARACTERS]
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.name in ("forward", "masks", "embed") and not any(map(Path(frame.filename).is_relative_to, _FRAMEWORK))
    ]
    return f"{cause} (at {Path(frames[-1].filename).name}:{frames[-1].lineno})" if frames else cause
