"""Stacks in which the user's code calls a library, a change on both host and device, and workers on two clocks."""

from support.traces import call, kernel, kineto, op, span, step, write


def product(host_us, kernel_us):
    return kineto([step(1, 0, 1000), op("aten::mm", 0, host_us), call(1, 2, 1), kernel("gemm", 300, kernel_us, 1)])


def write_inputs(folder):
    stacks = ["main (app.py:1);save (app.py:9);dumps (/usr/lib/python3.11/json/__init__.py:231) 300"]
    stacks += ["main (app.py:1);work (app.py:20) 100"]
    (folder / "library.folded").write_text("\n".join(stacks) + "\n")
    write(folder / "quick.json", product(100, 200))
    write(folder / "slow.json", product(200, 600))
    write(folder / "apart/a.json", [span("work", 0, 1000)])
    write(folder / "apart/b.json", [span("work", 1_700_000_000_000_000, 2000)])
