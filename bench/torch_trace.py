"""Writes a made-up run of data-parallel training, of any size, in the text layout of PyTorch's profiler.

One step is planned once, with a fixed seed. Each repetition gets later times, new ids and a slightly different pace.
"""

from __future__ import annotations

import gzip
import random
from collections.abc import Iterator
from pathlib import Path

FIRST_NS = 4_203_669_603_000_000
PID, AUTOGRAD_TID = 52817, 52960
BLOCKS = 48
ELEMENTWISE = (
    "void at::native::vectorized_elementwise_kernel<4, at::native::{0}Functor<float>, at::detail::Array<char*, 3> >"
    "(int, at::native::{0}Functor<float>, at::detail::Array<char*, 3>)"
)
# An op, the ops inside it, and the kernels that the innermost launches.
LAYERS = [
    (["conv2d", "convolution", "_convolution", "cudnn_convolution"], ["nchwToNhwc", "sm80_xmma_fprop_implicit_gemm"]),
    (["batch_norm", "_batch_norm_impl_index", "cudnn_batch_norm"], ["bn_fw_tr_1C11_kernel_NCHW"]),
    (["relu_", "clamp_min_"], [ELEMENTWISE.format("Clamp")]),
    (["linear", "addmm"], ["ampere_sgemm_128x64_tn"]),
    (["add_"], [ELEMENTWISE.format("Add")]),
]


class Step:
    """The text of one step, with a slot for each time and id."""

    def __init__(self) -> None:
        self.random = random.Random(1)
        self.text: list[str] = []
        self.slots: list[tuple[str, int, int]] = []
        self.host_ns = self.device_ns = self.ids = 0
        self.device_events: list[tuple[str, int, int, int, int, int]] = []
        for tid in (PID, AUTOGRAD_TID):
            for block in range(BLOCKS):
                for names, kernels in LAYERS:
                    self.add_layer(tid, block, names, kernels)
        self.length_ns = max(self.host_ns, self.device_ns) + 1000
        self.slots.append(("step", 0, 0))
        self.add_span("user_annotation", "ProfilerStep#%d", (PID, PID), (0, self.length_ns), 0, '"Ev Idx": 0')
        for event in self.device_events:
            self.add_launch(*event)

    def add_span(self, cat: str, name: str, track: tuple[int, int], time: tuple[int, int], op: int, args: str) -> None:
        self.text.append(
            f'  {{\n    "ph": "X", "cat": "{cat}", "name": "{name}", "pid": {track[0]}, "tid": {track[1]},\n'
            f'    "ts": %d.%03d, "dur": %d.%03d,\n    "args": {{\n      "External id": %d,{args}\n    }}\n  }},\n'
        )
        self.slots += [("time", time[0], 0), ("length", *time), ("id", op, 0)]

    def add_layer(self, tid: int, block: int, names: list[str], kernels: list[str]) -> None:
        channels, side = 64 << block // 12, 56 >> block // 12
        suffix = "" if tid == PID else "_backward"
        args = (
            f'"Record function id": 0, "Sequence number": {block}, "Fwd thread id": 0, '
            f'"Concrete Inputs": ["", "", "[1, 1]"], "Input type": ["float", "float", "ScalarList"], '
            f'"Input Dims": [[32, {channels}, {side}, {side}], [{channels}, {channels}, 3, 3], []], "Ev Idx": {block}'
        )
        start_ns = self.host_ns
        self.host_ns += 900 * len(names)
        self.ids += len(names)
        op = self.ids
        for kernel in kernels:
            self.ids += 7
            call_ns = self.random.randrange(3000, 15000)
            kernel_start_ns = max(self.device_ns, self.host_ns + call_ns)
            self.device_ns = kernel_start_ns + self.random.randrange(2000, 120000)
            self.device_events.append((kernel, tid, op, self.ids, self.host_ns, call_ns))
            self.device_events.append((kernel, 0, op, self.ids, kernel_start_ns, self.device_ns - kernel_start_ns))
            self.host_ns += call_ns + self.random.randrange(500, 9000)
        for depth, name in enumerate(names):
            time = (start_ns + 900 * depth, self.host_ns + 700 * (len(names) - depth))
            self.add_span("cpu_op", f"aten::{name}{suffix}", (PID, tid), time, op - len(names) + depth + 1, args)
        self.host_ns += 700 * len(names) + self.random.randrange(1000, 20000)

    def add_launch(self, kernel: str, tid: int, op: int, correlation: int, start_ns: int, length_ns: int) -> None:
        """A launch on the thread `tid`, or for 0 its kernel, with the end of the arrow between them."""
        track, time = (PID, tid) if tid else (0, 7), (start_ns, start_ns + length_ns)
        if tid:
            self.add_span("cuda_runtime", "cudaLaunchKernel", track, time, op, '"cbid": 211, "correlation": %d')
        else:
            args = (
                '"queued": 0, "device": 0, "context": 1, "stream": 7, "correlation": %d,\n      '
                f'"registers per thread": {self.random.randrange(16, 200)}, "shared memory": 0, '
                f'"blocks per SM": {self.random.uniform(1, 90):.6f}, "grid": [{self.random.randrange(9999)}, 1, 1], '
                f'"block": [128, 1, 1], "est. achieved occupancy %%": {self.random.randrange(100)}'
            )
            self.add_span("kernel", kernel, track, time, op, args)
        self.text.append(
            f'  {{\n    "ph": "{"s" if tid else "f"}", "id": %d, "pid": {track[0]}, "tid": {track[1]}, "ts": %d.%03d,\n'
            f'    "cat": "ac2g", "name": "ac2g"' + ("" if tid else ', "bp": "e"') + "\n  },\n"
        )
        self.slots += [("id", correlation, 0), ("id", correlation, 0), ("time", start_ns, 0)]

    def repetitions(self, rank: int) -> Iterator[bytes]:
        template = "".join(self.text).encode()
        origin_ns = FIRST_NS
        for number in range(1 << 30):
            pace = 1000 + (number * 37 + rank) % 40  # in thousandths
            values: list[int] = []
            for kind, first, second in self.slots:
                if kind == "time":
                    values += divmod(origin_ns + first * pace // 1000, 1000)
                elif kind == "length":
                    values += divmod(second * pace // 1000 - first * pace // 1000, 1000)
                else:
                    values.append(first + number * self.ids if kind == "id" else number)
            yield template % tuple(values)
            origin_ns += self.length_ns * pace // 1000


def write_rank(
    folder: Path, megabytes: int, rank: int = 0, ranks: int = 1, compress: bool = False, step: Step | None = None
) -> Path:
    path = folder / f"rank{rank}.pt.trace.json{'.gz' if compress else ''}"
    info = f'"distributedInfo": {{"backend": "nccl", "rank": {rank}, "world_size": {ranks}}}'
    with gzip.GzipFile(path, "wb", 6, mtime=0) if compress else path.open("wb") as out:
        size = out.write(f'{{\n  "schemaVersion": 1,\n  {info},\n  "traceEvents": [\n'.encode())
        for text in (step or Step()).repetitions(rank):
            size += out.write(text)
            if size >= megabytes * 1_000_000:
                break
        name = f'"name": "process_name", "ph": "M", "ts": 0, "pid": {PID}, "tid": 0, "args": {{"name": "python"}}'
        out.write(f"  {{\n    {name}\n  }}\n  ]\n}}\n".encode())
    return path
