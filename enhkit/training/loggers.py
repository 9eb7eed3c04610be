"""Lightning's loggers, as callbacks."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any
from uuid import uuid4

from lightning.fabric.loggers import Logger

from enhkit.training.callbacks import Callback, Run


class LoggerCallback(Callback, ABC):
    """Sends the config and all curves to a Lightning logger. A resumed run goes on under the same `run_id`."""

    logger: Logger
    run_id: str | None = None

    @abstractmethod
    def open(self, run: Run) -> Logger:
        """Open the logger, and set `self.run_id`, if it is still `None`, to an id that reopens the same record.

        Args:
            run: The run that is starting or resuming.

        Returns:
            Any Lightning logger.
        """

    def on_start(self, run: Run) -> None:
        """Open the logger, and log the config of a new run.

        Args:
            run: The run.
        """
        is_new = self.run_id is None
        self.logger = self.open(run)
        if is_new:  # MLflow refuses to change a parameter, and a budget may change on resume.
            trainer = {key: value for key, value in run.config["trainer"].items() if key != "callbacks"}
            self.logger.log_hyperparams({**run.config, "trainer": trainer})  # A logger's address may hold a password.

    def on_log(self, run: Run, stats: Mapping[str, float]) -> None:
        """Log the training figures under `train/`.

        Args:
            run: The run, which gives the step.
            stats: The figures by name.
        """
        self.logger.log_metrics({f"train/{name}": value for name, value in stats.items()}, run.step)

    def on_validation(self, run: Run, stats: Mapping[str, float], improved: bool) -> None:
        """Log the validation figures under `valid/`.

        Args:
            run: The run, which gives the step.
            stats: The figures by name.
            improved: Not used.
        """
        self.logger.log_metrics({f"valid/{name}": value for name, value in stats.items()}, run.step)

    def on_end(self, run: Run, finished: bool) -> None:
        """Close the logger's record.

        Args:
            run: The run.
            finished: Whether it is marked as a success or as a failure.
        """
        self.logger.finalize("success" if finished else "failed")

    def state_dict(self) -> dict[str, Any]:
        """Keep `run_id` in the checkpoint."""
        return {"run_id": self.run_id}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore `run_id`.

        Args:
            state: What `state_dict` returned.
        """
        self.run_id = state["run_id"]


def _require(module: str) -> None:
    if not find_spec(module):
        raise ValueError(f"{module} is not installed: pip install {module}")


class Mlflow(LoggerCallback):
    """Logs to MLflow.

    Args:
        experiment: The MLflow experiment that the run is filed under.
        run_name: By default, the name of the run's folder.
        tracking_uri: By default `MLFLOW_TRACKING_URI`, or else the database `mlflow.db` in the run's folder.
    """

    def __init__(
        self, experiment: str = "enhkit", run_name: str | None = None, tracking_uri: str | None = None
    ) -> None:
        _require("mlflow")
        self.experiment = experiment
        self.run_name = run_name
        self.tracking_uri = tracking_uri

    def open(self, run: Run) -> Logger:
        os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
        from lightning.pytorch.loggers import MLFlowLogger

        folder = run.folder.resolve()
        uri = self.tracking_uri or os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{folder / 'mlflow.db'}"
        logger = MLFlowLogger(self.experiment, self.run_name or folder.name, uri, run_id=self.run_id)
        self.run_id = logger.run_id
        return logger


class Wandb(LoggerCallback):
    """Logs to Weights & Biases.

    Args:
        project: The project that the run is filed under.
        run_name: By default, the name of the run's folder.
        entity: A team; by default, the account's own.
        offline: Send nothing, and keep the record in the run's folder for `wandb sync`.
    """

    def __init__(
        self, project: str = "enhkit", run_name: str | None = None, entity: str | None = None, offline: bool = False
    ) -> None:
        _require("wandb")
        self.project = project
        self.run_name = run_name
        self.entity = entity
        self.offline = offline

    def open(self, run: Run) -> Logger:
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        from lightning.pytorch.loggers import WandbLogger

        self.run_id = self.run_id or uuid4().hex
        folder = run.folder.resolve()
        options: dict[str, Any] = {"mode": "offline"} if self.offline else {}
        logger = WandbLogger(
            self.run_name or folder.name, folder, id=self.run_id, project=self.project, entity=self.entity, **options
        )
        self.record = logger.experiment
        return logger

    def on_end(self, run: Run, finished: bool) -> None:
        super().on_end(run, finished)
        self.record.finish(exit_code=0 if finished else 1)  # Lightning leaves it open for the process's next logger.
