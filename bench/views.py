"""The views of one worker beside `summary`, on a trace with shapes, Python stacks, modules and memory events."""

from __future__ import annotations

from pathlib import Path

from harness import Bench
from torch_trace import PID, Step, write_rank

VIEWS = """shapes operator_stacks labels modules throughput kernel_details kernel_types kernel_sequences tensor_cores
gpu_summary launches queues queue_curve copies copy_curve memory_curve memory_at_peak operator_memory"""


class DetailedStep(Step):
    """Each layer of the forward pass is a module that allocates its output, which the backward pass releases."""

    def __init__(self) -> None:
        self.outputs: list[int] = []
        super().__init__()

    def add_layer(self, tid: int, block: int, names: list[str], kernels: list[str]) -> None:
        start_ns = self.host_ns
        self.host_ns += 3000
        super().add_layer(tid, block, names, kernels)
        if tid == PID:
            frames = [f"nn.Module: {names[0]}_{block}", "module.py(1747): _call_impl", f"{names[0]}.py(90): forward"]
            for depth, frame in enumerate(frames):
                time = (start_ns + 900 * depth, self.host_ns - 100 * (depth + 1))
                self.add_span("python_function", frame, (PID, tid), time, 0, '"Python parent id": null')
            self.outputs.append(len(self.outputs) << 20)
            self.add_memory_event(tid, start_ns + 3100, self.outputs[-1], 1 << 20)
        else:
            self.add_memory_event(tid, start_ns + 3100, self.outputs.pop(), -1 << 20)

    def add_memory_event(self, tid: int, time_ns: int, address: int, size: int) -> None:
        self.text.append(
            f'  {{\n    "ph": "i", "cat": "cpu_instant_event", "s": "t", "name": "[memory]", "pid": {PID}, '
            f'"tid": {tid},\n    "ts": %d.%03d,\n    "args": {{\n      "Total Allocated": {len(self.outputs) << 20}, '
            f'"Bytes": {size}, "Addr": {address}, "Device Id": 0, "Device Type": 1\n    }}\n  }},\n'
        )
        self.slots.append(("time", time_ns, 0))


def measure(bench: Bench) -> None:
    def write(folder: Path) -> Path:
        return write_rank(folder, 1000, step=DetailedStep())

    trace = bench.input("torch-detailed-1000", write)
    commands: dict[str, list[object]] = {"summary": [bench.program, trace]}
    commands |= {name: [bench.program, "table", name, trace, "-q"] for name in VIEWS.split()}
    timings = bench.race(commands)
    base = timings["summary"]
    rows = [
        [f"`{name}`", *timing.cells(), f"{timing.wall_s / base.wall_s:.2f}", f"{timing.cpu_s / base.cpu_s:.2f}"]
        for name, timing in sorted(timings.items(), key=lambda item: -item[1].cpu_s)
    ]
    bench.report(
        "The views of one worker, on 1 GB", ["Table", "Time", "Memory", "Times `summary`", "In CPU time"], rows
    )
