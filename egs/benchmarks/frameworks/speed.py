"""Time and peak memory of enhkit, ESPnet and Asteroid, taking turns in one process. Prints a Markdown table."""

import time
from collections.abc import Callable, Mapping
from functools import partial
from itertools import accumulate
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Annotated

import torch
import typer
from toolkits import MODELS, RATE, Contender, pit_losses
from torch import Tensor
from torch.profiler import ProfilerActivity, profile
from torch.utils.flop_counter import FlopCounterMode

import enhkit
from enhkit.export import export_onnx

TOOLKITS = ("enhkit", "ESPnet", "Asteroid")
#: Items and seconds of a training batch, and seconds of the one recording for inference.
INPUTS = {"Conv-TasNet": (2, 2, 4), "DPRNN": (2, 2, 4), "TF-GridNet": (1, 1, 2)}
PIT_ITEMS = 4
PIT_SECONDS = 4
#: The size of the square matrices whose product shows the most arithmetic that the CPU can do.
PEAK_SIZE = 1024

Work = Callable[[], object]


def milliseconds(
    jobs: Mapping[str, Work], rounds: int, clock: Callable[[], float], budget: float = 0
) -> dict[str, float]:
    """Each job's median time, after one call to warm up. A job stops early once it has taken `budget` seconds."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds + 1):
        for name, job in jobs.items():
            if budget and len(times[name]) > 1 and sum(times[name]) > budget:
                continue
            start = clock()
            job()
            times[name].append(clock() - start)
    return {name: 1000 * median(taken[1:]) for name, taken in times.items()}


def peak_megabytes(job: Work) -> float:
    """The most that torch's allocator held at once during the job, beyond what it held before."""
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as trace:
        job()
    events = [event for event in trace.profiler.kineto_results.events() if event.name() == "[memory]"]
    return max(accumulate(event.nbytes() for event in sorted(events, key=lambda event: event.start_ns()))) / 1e6


def training_step(contender: Contender, references: Tensor) -> Work:
    optimizer = torch.optim.Adam(contender.module.parameters(), 1e-4)
    mixtures = references.sum(1)

    def step() -> None:
        contender.module.train()
        contender.loss(mixtures, references).backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


@torch.no_grad()
def infer(contender: Contender, mixture: Tensor) -> None:
    contender.module.eval()
    contender.separate(mixture)


def backward(loss: Callable[[Tensor, Tensor], Tensor], estimates: Tensor, references: Tensor) -> None:
    torch.autograd.grad(loss(estimates, references), estimates)


def print_row(title: str, values: Mapping[str, float], digits: int = 0) -> None:
    """A toolkit with two versions of a network is shown at its better one."""
    best = {}
    for kit in TOOLKITS:
        if versions := [value for name, value in values.items() if name.startswith(kit)]:
            best[kit] = min(versions)
    cells = [f"{best[kit]:,.{digits}f}" if kit in best else "" for kit in TOOLKITS]
    ratio = min(value for kit, value in best.items() if kit != "enhkit") / best["enhkit"]
    print(f"| {title} | {' | '.join(cells)} | {ratio:.2f} |", flush=True)


def compare_models(name: str, rounds: int, clock: Callable[[], float]) -> None:
    contenders = MODELS[name]()
    items, seconds, recording = INPUTS[name]
    sizes = {kit: sum(p.numel() for p in each.module.parameters()) / 1e6 for kit, each in contenders.items()}
    print_row(f"**{name}**, million weights", sizes, 2)
    references = 0.1 * torch.randn(items, 2, seconds * RATE)
    mixture = 0.1 * torch.randn(1, recording * RATE)
    tasks = {
        f"Training step, {items} × {seconds} s": {k: training_step(each, references) for k, each in contenders.items()},
        f"Inference, {recording} s": {kit: partial(infer, each, mixture) for kit, each in contenders.items()},
    }
    for title, jobs in tasks.items():
        print_row(f"{title}: ms", milliseconds(jobs, rounds, clock))
        print_row(f"{title}: peak MB", {kit: peak_megabytes(job) for kit, job in jobs.items()})


def count_operations(contender: Contender, mixture: Tensor) -> int:
    """The floating-point operations of the matrix products and convolutions in one inference."""
    # Torch counts an LSTM's products only when they are not hidden in oneDNN's kernel.
    with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None), FlopCounterMode(display=False) as counter:
        infer(contender, mixture)
    return counter.get_total_flops()


def compare_exported(name: str, rounds: int, clock: Callable[[], float]) -> None:
    """Inference on torch, on onnxruntime, and at the bound: its arithmetic at the speed of a large matrix product."""
    contenders = MODELS[name]()
    _, _, seconds = INPUTS[name]
    mixture = 0.1 * torch.randn(1, seconds * RATE)
    with TemporaryDirectory() as folder:
        graph = Path(folder) / "model.onnx"
        export_onnx(contenders["enhkit"].module, graph)
        exported = enhkit.load(graph, threads=torch.get_num_threads(), workers=1)
    matrix = torch.randn(PEAK_SIZE, PEAK_SIZE)
    jobs: dict[str, Work] = {kit: partial(infer, each, mixture) for kit, each in contenders.items()}
    jobs["graph"] = partial(exported.separate, mixture[0], RATE)
    jobs["product"] = partial(torch.mm, matrix, matrix)
    times = milliseconds(jobs, rounds, clock)

    operations_per_ms = 2 * PEAK_SIZE**3 / times.pop("product")
    operations = count_operations(contenders["enhkit"], mixture)
    graph_time = times.pop("graph")
    print_row(f"**{name}**, {seconds} s: ms on torch", times)
    print_row("The same with enhkit's graph on onnxruntime", times | {"enhkit": graph_time})
    bound = f"The bound: {operations / 1e9:.0f} GFLOP at {operations_per_ms / 1e6:.0f} GFLOP/s"
    print_row(bound, times | {"enhkit": operations / operations_per_ms})


def compare_pit(rounds: int, clock: Callable[[], float]) -> None:
    for count in range(2, 11):
        references = 0.1 * torch.randn(PIT_ITEMS, count, PIT_SECONDS * RATE)
        estimates = (references.flip(1) + 0.03 * torch.randn_like(references)).requires_grad_()
        losses = pit_losses(count)
        with torch.no_grad():
            values = torch.stack([loss(estimates, references) for loss in losses.values()])
        torch.testing.assert_close(values, values[:1].expand_as(values), atol=0.01, rtol=0)
        jobs = {kit: partial(backward, loss, estimates, references) for kit, loss in losses.items()}
        print_row(f"PIT, {count} sources: ms", milliseconds(jobs, 10 * rounds, clock, budget=1), 1)


def main(
    only: Annotated[list[str] | None, typer.Argument(help=f"Some of: {', '.join(MODELS)}, PIT.")] = None,
    rounds: Annotated[int, typer.Option(min=1, help="Timed calls of each model.")] = 5,
    threads: Annotated[int, typer.Option(min=1)] = 1,
    cpu_time: Annotated[bool, typer.Option(help="Count CPU time, for one thread on a busy machine.")] = False,
    exported: Annotated[bool, typer.Option(help="Time inference alone, with enhkit's ONNX graph too.")] = False,
) -> None:
    names = only or [*MODELS, "PIT"]
    if unknown := set(names) - {*MODELS, "PIT"}:
        raise typer.BadParameter(f"{unknown.pop()} is none of {', '.join(MODELS)}, PIT")
    torch.set_num_threads(threads)
    torch.manual_seed(0)
    clock = time.process_time if cpu_time else time.perf_counter
    print(f"| | {' | '.join(TOOLKITS)} | Best peer ÷ enhkit |\n|---|--:|--:|--:|--:|")
    for name in names:
        if name == "PIT":
            compare_pit(rounds, clock)
        elif exported:
            compare_exported(name, rounds, clock)
        else:
            compare_models(name, rounds, clock)


if __name__ == "__main__":
    typer.run(main)
