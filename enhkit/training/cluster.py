"""The device and the ranks. Lightning Fabric starts or joins the processes."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch
from lightning.fabric import Fabric
from lightning.fabric.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)
from lightning.fabric.strategies import DDPStrategy

from enhkit.errors import ConfigError
from enhkit.training.config import Precision, TrainerConfig

T = TypeVar("T")

#: The extensions of x86 and ARM that compute in each 16-bit type, as `torch.cpu.get_capabilities` names them.
NATIVE_INSTRUCTIONS = {"bf16": ("avx512_bf16", "amx_bf16", "bf16"), 16: ("avx512_fp16", "amx_fp16", "fp16_arith")}


def choose_accelerator(wanted: str) -> str:
    """The kind of device to train on. `auto` never picks Apple's MPS, which has no double precision."""
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if wanted == "auto":
        return "cuda" if present["cuda"] else "cpu"
    if not present[wanted]:
        raise ConfigError(f"trainer.device is {wanted}, and torch finds no such device here; set it to auto or cpu")
    return wanted


def choose_precision(wanted: Precision, device: torch.device) -> Precision:
    """`wanted`, or 32 on a CPU without instructions for it: there it is far slower, and `nn.LSTM` fails."""
    if wanted == 32 or device.type != "cpu":
        return wanted
    capabilities = torch.cpu.get_capabilities()
    is_native = any(capabilities.get(name) for name in NATIVE_INSTRUCTIONS[wanted])
    return wanted if is_native else 32


def layout(devices: int | None) -> tuple[ClusterEnvironment, int, int]:
    """Who starts the processes, how many there are on a node, and the number of nodes."""
    environment: ClusterEnvironment
    if TorchElasticEnvironment.detect():
        environment = TorchElasticEnvironment()
        ranks = int(os.environ["WORLD_SIZE"])
        local = int(os.environ["LOCAL_WORLD_SIZE"])
    elif SLURMEnvironment.detect() and int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1:
        ranks = int(os.environ["SLURM_NTASKS"])
        nodes = int(os.environ["SLURM_NNODES"])
        local = ranks // nodes
        if ranks % nodes or os.environ.get("SLURM_NTASKS_PER_NODE") != str(local):
            raise ConfigError(
                f"SLURM started {ranks} tasks on {nodes} node(s), and enhkit needs a stated, equal number on each: "
                f"use --nodes={nodes} --ntasks-per-node={math.ceil(ranks / nodes)} in place of -n or --ntasks"
            )
        environment = SLURMEnvironment(auto_requeue=False)
    else:
        return LightningEnvironment(), devices or 1, 1
    if devices not in (None, local):
        raise ConfigError(f"trainer.devices is {devices}, and the launcher started {local} on this node: remove it")
    return environment, local, ranks // local


def make_fabric(config: TrainerConfig) -> tuple[Fabric, int]:
    """A Fabric that is yet to be launched, and the number of its ranks."""
    accelerator = choose_accelerator(config.device)
    environment, local, nodes = layout(config.devices)
    present = {"cuda": torch.cuda.device_count(), "mps": 1}.get(accelerator, local)
    if local > present:
        advice = "lower trainer.devices, or start fewer processes"
        if isinstance(environment, SLURMEnvironment):
            advice = (
                f"every task must see all of them, so use --gpus-per-node={local}, not --gpus-per-task or --gpu-bind"
            )
        raise ConfigError(
            f"{local} processes on this node need as many {accelerator} devices, and this one sees {present}: {advice}"
        )
    strategy = DDPStrategy(find_unused_parameters=True, gradient_as_bucket_view=True) if local * nodes > 1 else "auto"
    fabric = Fabric(accelerator=accelerator, strategy=strategy, devices=local, num_nodes=nodes, plugins=[environment])
    return fabric, local * nodes


def gather(value: T, ranks: int) -> list[T]:
    """Each rank's `value`, on every rank."""
    values = [value] * ranks
    if ranks > 1:
        torch.distributed.all_gather_object(values, value)
    return values


def random_state(device: torch.device) -> dict[str, torch.Tensor]:
    kinds = {"cpu", device.type}
    return {kind: torch.get_rng_state() if kind == "cpu" else getattr(torch, kind).get_rng_state() for kind in kinds}


def set_random_state(state: dict[str, torch.Tensor], device: torch.device) -> None:
    for kind in {"cpu", device.type} & state.keys():
        (torch if kind == "cpu" else getattr(torch, kind)).set_rng_state(state[kind])


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed the generators of the CPU and the device for a block, and leave them as they were."""
    state = random_state(device)
    torch.default_generator.manual_seed(seed)
    if device.type != "cpu":
        getattr(torch, device.type).manual_seed(seed)
    try:
        yield
    finally:
        set_random_state(state, device)
