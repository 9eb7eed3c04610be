"""Training any `Model` on any `Dataset`, on one device or many."""

from enhkit.training.config import TrainingConfig
from enhkit.training.muon import Muon
from enhkit.training.start import starting_model
from enhkit.training.trainer import train
from enhkit.training.validation import validate

__all__ = ["Muon", "TrainingConfig", "starting_model", "train", "validate"]
