"""A run of each kind that has a view of its own."""

from support.builds import STEPS, UNIT, compilation, header, ninja_log, unit
from support.job_simulator import Job, Run
from support.pickles import MB, Allocator, as_pickle, collective, frames, snapshot, training, write_job
from support.servers import serve, vllm
from support.traces import call, kernel, kineto, op, step, write
from support.views import inputs
from support.xspace import Line, Plane, event, gpu_capture, write_xspace


def busy_device(slowness):
    """Two steps, each with a product whose shapes are known, one whose shapes are not, and two additions."""
    work = [
        ("aten::mm", "gemm_large", 4000 * slowness, inputs((4096, 4096), (4096, 4096), dtype="c10::Half")),
        ("aten::mm", "gemm_small", 1000, {}),
        *[("aten::add", "vectorized_elementwise_kernel", 300, {})] * 2,
    ]
    events, now = [], 0
    for number in range(2):
        start = now
        for name, kernel_name, length, arguments in work:
            link = len(events) + 1
            events += [
                op(name, now, 10, **arguments),
                call(now + 1, 5, link),
                kernel(kernel_name, now + 10, length, link),
            ]
            now += length + 20
        events.append(step(number, start, now - start))
    return events


def fragmented():
    """Three segments that a small block each keeps from being returned, and then an allocation that fails."""
    allocator = Allocator(device=1)
    for holder in ("keep_result", "keep_result", "remember"):
        allocator.grow(40 * MB)
        allocator.allocate(MB, frames("main", f"{holder}:serve.py:33"))
    allocator.grow(80 * MB)
    allocator.free(allocator.allocate(70 * MB, frames("main", "forward:model.py:20")))
    allocator.fail(90 * MB, frames("main", "attend"), MB)
    return allocator


def cpu_capture():
    """JAX without a device: two steps, each of which loads a batch and then runs two ops."""
    steps, ops = [], []
    for number in range(2):
        start = 1000 * number
        steps += [event("train", start, 900, step_num=number), event("load_batch", start + 10, 370)]
        for name, at, length in (("dot.1", 400, 310), ("tanh.2", 720, 130)):
            ops.append(event(name, start + at, length, hlo_module="jit_f", hlo_op=name))
    return [Plane("/host:CPU", [Line("python", steps, id=1), Line("tf_XLAEigen", ops, id=2)])]


def write_inputs(folder):
    folder /= "subjects"
    for rank in range(2):
        write(folder / f"busy/rank{rank}.json", kineto(busy_device(1 + rank), rank))
    Run(Job(data=2, tensor=2, layers=2, steps=3)).write(folder / "mesh")
    load = [(vllm(2, 1000), 40_000), (vllm(decodes=2), 4000), (vllm(1, 500, 2), 25_000)]
    load += [(vllm(decodes=size), length) for size, length in ((3, 6000), (4, 8000), (4, 12_000))]
    write(folder / "server/t.json", kineto(serve(load)))
    write(folder / "snapshot/s.pickle", as_pickle(snapshot(training(), fragmented())))
    write(folder / "one-device/s.pickle", as_pickle(snapshot(fragmented())))
    done, stuck = collective("0", 1, done=True), collective("0", 2)
    calls = [[done, stuck], [done], [done, stuck], [done, stuck], None, [done, collective("7", 1, "broadcast")]]
    write_job(folder / "hang", calls, {"0": range(5), "7": [3, 5]})
    write(folder / "build/.ninja_log", ninja_log(STEPS))
    write(folder / "build/a.json", compilation(UNIT))
    write(folder / "build/b.json", compilation(unit(header("/app/src/small.h", 50))))
    write_xspace(folder / "jax-gpu", gpu_capture())
    write_xspace(folder / "jax-cpu", cpu_capture())
