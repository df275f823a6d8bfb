"""Experiments: the document, the algorithms, the runner and sweeps."""

from worldbridge.train.algorithms.interface import Algorithm
from worldbridge.train.algorithms.registry import register_algorithm
from worldbridge.train.algorithms.stepwise import StepwiseAlgorithm
from worldbridge.train.document.config import ExperimentConfig
from worldbridge.train.document.grid import expand
from worldbridge.train.policy import SavedPolicy, load_policy
from worldbridge.train.running.runner import run_experiment
from worldbridge.train.storage.result import RunResult
from worldbridge.train.storage.tracking import scalars
from worldbridge.train.sweeps.sweep import run_sweep

__all__ = [
    "Algorithm",
    "ExperimentConfig",
    "RunResult",
    "SavedPolicy",
    "StepwiseAlgorithm",
    "expand",
    "load_policy",
    "register_algorithm",
    "run_experiment",
    "run_sweep",
    "scalars",
]
