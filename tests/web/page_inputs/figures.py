"""Runs whose figures and names are easily shown wrong."""

from support.jobs import simulate
from support.traces import call, kernel, kineto, op, span, step, write

KERNEL = "void at::native::vectorized_elementwise_kernel<4, at::native::{}, at::detail::Array<char*, 2> >(int)"
FOLDER = "/opt/toolchains/a-very-long-name-of-a-release/include/of/a/library/with/many/levels/of/folders/in/it"
GEMM = "sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n_warpgroupsize2x1x1_execute_segment_k_off_kernel_tilesize"


def allocation(ts, device, size):
    arguments = {"Device Type": 1, "Device Id": device, "Addr": ts, "Bytes": size, "Total Allocated": size}
    return {"ph": "i", "name": "[memory]", "pid": 1, "tid": 1, "ts": ts, "args": arguments}


def two_devices(rank):
    """One step of 1 ms. The first kernel was launched before the recording."""
    return [
        step(1, 0, 1000),
        kernel("early", 5, 20, 99),
        op("aten::add", 100, 300),
        call(110, 5, 1),
        kernel(KERNEL.format("AddFunctor<float>"), 120, 40, 1),
        allocation(150, 0, 1000 * (rank + 1)),
        op("aten::mul", 500, 100),
        call(510, 5, 2),
        kernel(KERNEL.format("MulFunctor<float>"), 520, 125, 2, device=1),
        allocation(650, 1, 300),
    ]


def long_names():
    events = [span(f"{FOLDER}/{name}.h", 1000 * i, 900 - i) for i, name in enumerate(["first", "second"])]
    events += [span(f"{GEMM}{size}", 2000 + 1000 * i, 800 - i) for i, size in enumerate(["128x128", "256x64"])]
    for i, name in enumerate(["Add", "Mul"]):
        events.append(span(KERNEL.format(f"apply<{name}Functor>"), 7000 + 1000 * i, 700 - i))
    for i in range(2):
        names = [f"layer{i}", "a_block_of_attention_with_a_long_name" * 2, "a_projection_with_a_long_name" * 2]
        events += [span(name, 4000 + 1000 * i + depth, 300 - 2 * depth) for depth, name in enumerate(names)]
    # Short figures, but for one that no sample of the rows would meet.
    events += [span(f"n{i}", 10_000 + 10 * i, 0) for i in range(400)]
    return events + [span("n333", 20_000 + i, 0) for i in range(1000)]


def write_inputs(folder):
    for rank in simulate(4, 3, compute=lambda rank, step: 3000 * rank):
        write(folder / "waiting" / f"rank{rank.number}.json", kineto(rank.events, rank.number, 4))
    for name, count in (("two-devices", 2), ("two-devices-each", 13)):
        for rank in range(count):
            write(folder / name / f"rank{rank}.json", kineto(two_devices(rank), rank, count))
    write(folder / "long-names/w.json", long_names())
