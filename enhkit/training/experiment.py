"""The folder of a run."""

import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import safetensors.torch
import torch
from torch import Tensor, nn

from enhkit.config import write_config
from enhkit.errors import ConfigError
from enhkit.files import atomic_path
from enhkit.models.locate import WEIGHTS
from enhkit.training.config import differences
from enhkit.training.progress import Progress

#: The layout of a checkpoint. The first had no number.
FORMAT = 2
#: The data workers of a killed run hold its lock for up to five seconds.
LOCK_SECONDS = 8


def part_names(tensor_names: Iterable[str]) -> list[str]:
    """The parts that these tensors belong to, two levels deep: `separator.rnn` for `separator.rnn.bias`."""
    return sorted({".".join(name.split(".")[:2]) for name in tensor_names})


def _other_tensors(old: Mapping[str, Tensor], new: Mapping[str, Tensor], section: str) -> list[str]:
    """What the configs cannot show: an added head, or a change in a part's code."""
    old_shapes = {(name, value.shape) for name, value in old.items()}
    new_shapes = {(name, value.shape) for name, value in new.items()}
    parts = part_names(name for name, _ in old_shapes ^ new_shapes)
    return [f"{section}.{part} has other weights" for part in parts]


class Experiment:
    """The files of a run: its models, checkpoint, log and history."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).expanduser()
        self.best = self.folder / "model"
        self.last = self.folder / "last"
        self.checkpoint = self.folder / "checkpoint.pt"
        self.log = self.folder / "train.log"
        self.board = self.folder / "tensorboard"
        if self.folder.is_file():
            raise ConfigError(f"{self.folder} is a file; a run needs a folder")
        self._time_at_start = self._checkpoint_time()

    def _checkpoint_time(self) -> int | None:
        return self.checkpoint.stat().st_mtime_ns if self.checkpoint.exists() else None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out, and clear away what a killed one was writing."""
        self.folder.mkdir(parents=True, exist_ok=True)
        busy = ConfigError(f"another run is training in {self.folder}: stop it, or choose another folder")
        try:
            held = filelock.FileLock(self.folder / ".lock").acquire(timeout=LOCK_SECONDS)
        except filelock.Timeout:
            raise busy from None
        with held:
            if self._checkpoint_time() != self._time_at_start:
                raise busy
            for folder in (self.folder, self.best, self.last):
                for partial in folder.glob(".*.partial"):
                    partial.unlink()
            yield

    def read(self) -> dict[str, Any] | None:
        """The checkpoint in the current format, or `None` if a new run may begin here."""
        if (self.folder / WEIGHTS).exists():
            raise ConfigError(f"{self.folder} is a model folder; train into another, with init={self.folder}")
        if not self.checkpoint.exists():
            for folder in (self.best, self.last):
                if folder.exists():
                    raise ConfigError(
                        f"{folder} exists and there is no checkpoint to resume, so training would replace it. "
                        f"Choose another folder; to start from that model, add init={folder}"
                    )
            return None
        try:
            state = torch.load(self.checkpoint, map_location="cpu", weights_only=True)
            if "config" not in state or "step" not in state["progress"] or "model" not in state["learner"]:
                raise KeyError("a section is missing")
        except Exception as error:  # A damaged archive fails in many ways.
            raise ConfigError(
                f"{self.checkpoint} is damaged or is not an enhkit checkpoint. "
                f"Train into another folder; to keep the weights, add init={self.last}"
            ) from error
        if "format" not in state:
            self._migrate(state)
        if state["format"] > FORMAT:
            raise ConfigError(f"{self.checkpoint} was written by a later enhkit: upgrade to resume it")
        return state

    def resume(
        self, state: dict[str, Any], config: dict[str, Any], model: nn.Module, task: nn.Module
    ) -> dict[str, Any] | None:
        """The checkpoint, if it was made with this resolved config. If not, only a run with no steps may start anew."""
        changed = list(differences(state["config"], config)) or [
            *_other_tensors(state["learner"]["model"], model.state_dict(), "model"),
            *_other_tensors(state["learner"]["task"], task.state_dict(), "task"),
        ]
        if changed and state["progress"]["step"]:
            raise ConfigError(
                f"{self.folder} was trained with another config:\n  " + "\n  ".join(changed) + "\n"
                f"Undo that to resume, or train into another folder; to keep the weights, add init={self.last}"
            )
        return None if changed else state

    def _migrate(self, state: dict[str, Any]) -> None:
        """Give a checkpoint of enhkit 0.1 what later ones hold."""
        settings = state["config"]["trainer"]
        settings["freeze"] = []
        state["config"]["task"] = {"name": "supervised"}
        for learner in filter(None, (state["learner"], state["last_good"])):
            learner["task"] = {}
        replay = Progress()
        for row in state["progress"]["history"]:
            value = row[settings["monitor"]]
            cost = value if settings["mode"] == "min" else -value
            replay.add_validation({}, cost if math.isfinite(cost) else math.inf)
        del state["progress"]["cuts"]
        state["progress"]["staleness"] = replay.staleness
        has_best = bool(replay.history) and (self.best / WEIGHTS).is_file()
        state["best_weights"] = safetensors.torch.load_file(self.best / WEIGHTS) if has_best else None
        state["callbacks"] = {}
        state["format"] = FORMAT

    def save(self, state: dict[str, Any]) -> None:
        with atomic_path(self.checkpoint) as partial, partial.open("wb") as file:
            try:
                torch.save({"format": FORMAT, **state}, file)
            except RuntimeError as error:
                raise OSError(f"cannot write {self.checkpoint}; is the disk full?") from error
            file.flush()
            os.fsync(file.fileno())

    def describe(self, config: dict[str, Any]) -> None:
        write_config(config, self.folder / "resolved.yaml")

    def record(self, history: list[dict[str, float]]) -> None:
        rows = [{name: value if math.isfinite(value) else None for name, value in row.items()} for row in history]
        with atomic_path(self.folder / "history.json") as partial:
            partial.write_text(json.dumps(rows, indent=1), encoding="utf-8")
