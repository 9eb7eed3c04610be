"""Training any `Model` on any `Dataset`, on one device or many."""

from enhkit.installation import saying_what_to_install

with saying_what_to_install():
    from enhkit.training.adversarial import Adversarial
    from enhkit.training.callbacks import Callback, Run
    from enhkit.training.config import TrainingConfig
    from enhkit.training.discriminators import Discriminator
    from enhkit.training.distil import Distil
    from enhkit.training.loggers import LoggerCallback
    from enhkit.training.muon import Muon
    from enhkit.training.schedules import Moment, Schedule
    from enhkit.training.start import starting_model
    from enhkit.training.task import Phase, Task
    from enhkit.training.trainer import train
    from enhkit.training.validation import validate

__all__ = [
    "Adversarial",
    "Callback",
    "Discriminator",
    "Distil",
    "LoggerCallback",
    "Moment",
    "Muon",
    "Phase",
    "Run",
    "Schedule",
    "Task",
    "TrainingConfig",
    "starting_model",
    "train",
    "validate",
]
