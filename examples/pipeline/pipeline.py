"""Trains a model on four ranks, as two replicas of a two-stage pipeline, and records five steps of each rank.

    python pipeline.py FOLDER            one rank logs every prediction
    python pipeline.py FOLDER --fixed    it logs one for each micro-batch

It needs PyTorch, but no GPU. The model is tiny, and each pass also sleeps for as long as a large one would keep a
device busy, so that four ranks fit on a laptop. The traces beside this file were recorded with PyTorch 2.13.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import torch
import torch.distributed as dist
from torch.profiler import ProfilerActivity, profile, record_function, schedule

RANKS, LOGGING_RANK = 4, 2  # ranks 0 and 1 are the first stage, and send to 2 and 3
MICROBATCHES, SAMPLES, WIDTH, CLASSES = 8, 64, 16, 1000
FORWARD_S, BACKWARD_S = 0.015, 0.030
WARM_UP, STEPS = 3, 5


def run_step(rank: int, model: torch.nn.Module, log: Path, fixed: bool) -> None:
    """GPipe's schedule: all micro-batches forward, and then all backward."""
    is_last, neighbour, passes = rank >= 2, rank ^ 2, []
    for _ in range(MICROBATCHES):
        inputs = torch.rand(SAMPLES, WIDTH)
        if is_last:
            dist.recv(inputs, neighbour)
        with record_function("forward"):
            outputs = model(inputs.requires_grad_(is_last))
            time.sleep(FORWARD_S)
        if not is_last:
            dist.send(outputs.detach(), neighbour)
        if rank == LOGGING_RANK:
            with record_function("log_predictions"):
                log.write_text(json.dumps((outputs[:1] if fixed else outputs).tolist()))
        passes.append((inputs, outputs))
    for inputs, outputs in passes:
        gradient = torch.ones_like(outputs)
        if not is_last:
            dist.recv(gradient, neighbour)
        with record_function("backward"):
            outputs.backward(gradient)
            time.sleep(BACKWARD_S)
        if is_last:
            dist.send(inputs.grad, neighbour)


def train(rank: int, folder: Path, fixed: bool, scratch: Path) -> None:
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{scratch}/ranks", rank=rank, world_size=RANKS)
    replicas, _ = dist.new_subgroups(2)
    model = torch.nn.Linear(WIDTH, CLASSES if rank >= 2 else WIDTH, bias=False)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-6)
    plan = schedule(wait=0, warmup=WARM_UP, active=STEPS, repeat=1)
    # Without the shapes, gloo does not say who sends to whom.
    with profile(activities=[ProfilerActivity.CPU], schedule=plan, record_shapes=True) as profiler:
        for _ in range(WARM_UP + STEPS):
            run_step(rank, model, scratch / "predictions.json", fixed)
            dist.all_reduce(model.weight.grad, group=replicas)
            optimizer.step()
            optimizer.zero_grad()
            profiler.step()
    profiler.export_chrome_trace(str(folder / f"rank{rank}.pt.trace.json"))
    dist.barrier()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--fixed", action="store_true")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        torch.multiprocessing.start_processes(
            train, (options.folder, options.fixed, Path(name)), nprocs=RANKS, start_method="fork"
        )
