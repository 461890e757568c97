"""The figures behind kernel classes, overlap by collective, hangs and a build's chain. Times are microseconds."""

from support.builds import STEPS, ninja_log
from support.job_simulator import Job, Run
from support.pickles import collective, write_job
from support.program import cells
from support.traces import call, kernel, label, op, step, write
from support.views import inputs, rows

ADD = "vectorized_elementwise_kernel"
PEAKS = ("--peak-tflops", "100", "--peak-gbps", "1000")


def launch(number, name, ts, *kernels, **arguments):
    """An op, whose kernels are each a name and a length."""
    events, at = [op(name, ts, 20, **arguments)], ts + 20
    for place, (kernel_name, length) in enumerate(kernels):
        link = 10 * number + place + 1
        events += [call(ts + 1 + 4 * place, 2, link), kernel(kernel_name, at, length, link)]
        at += length
    return events


def test_a_kernel_is_listed_under_each_class_that_it_has(tmp_path):
    events = []
    for number, (start, length) in enumerate(((0, 100), (1000, 300))):
        events += [step(number, start, 1000), label("Optimizer.step#SGD.step", start + 500, 100)]
        events += launch(2 * number, "aten::add", start + 10, (ADD, length))
        events += launch(2 * number + 1, "aten::add_", start + 510, (ADD, 50))
    assert rows(tmp_path, "class_kernels", "class name step_ns calls", events) == [
        ("elementwise", ADD, 200, 2),
        ("optimizer", ADD, 50, 2),
    ]


def test_an_op_counts_for_the_class_of_its_longest_kernel(tmp_path):
    square = inputs((1000, 1000), (1000, 1000))  # 20 of arithmetic and 12 of memory
    thin = inputs((1000, 1000), (1000, 1))  # 4.008 of memory
    events = launch(0, "aten::mm", 0, (ADD, 10), ("sgemm", 70), **square)
    events += launch(1, "aten::mm", 200, ("sgemm", 20), **thin) + launch(2, "aten::mm", 400, ("sgemm", 110))
    columns = "class flops total_ns ideal_ns roofline_pct covered_pct"
    assert rows(tmp_path, "class_throughput", columns, events, *PEAKS) == [("matmul", 2.002e9, 100, 24.008, 24.01, 50)]
    assert rows(tmp_path, "class_throughput", "tflops roofline_pct unrated_ns", events) == [(20.02, None, 100)]


def test_collectives_in_a_step_are_told_apart_by_group(tmp_path):
    events = []
    for number, start in enumerate((0, 20_000, 21_000, 22_000)):
        events += [step(number, start, 1000 if number else 20_000), *launch(number, "aten::mm", start, ("gemm", 280))]
        for link, group, at, length in ((100, "a", 200, 300 if number else 19_000), (200, "b", 600, 100)):
            arguments = {"Process Group Name": group, "In msg nelems": 10, "dtype": "Float"}
            events += [
                op("record_param_comms", start + link, 10, **arguments),
                label("nccl:all_reduce", start + link + 1, 8),
            ]
            events += [
                call(start + link + 2, 5, link + number),
                kernel("ncclDevKernel", start + at, length, link + number, stream=link),
            ]
    assert rows(
        tmp_path, "step_collectives", "type process_group step_ns hidden_ns exposed_ns calls bytes", events
    ) == [
        ("all_reduce", "a", 300, 100, 200, 3, 120),
        ("all_reduce", "b", 100, 0, 100, 3, 120),
    ]


def test_a_batch_of_messages_has_the_size_of_its_parts(tmp_path):
    Run(Job(stages=2, layers=1, steps=3)).write(tmp_path)
    [(size,)] = cells("step_collectives", "bytes", tmp_path, "--merge", "--match", "coalesced")
    assert size > 0


def test_all_ranks_that_a_call_lacks_are_listed(tmp_path):
    done = collective("0", 1, done=True)
    stuck = [done, collective("0", 2)]
    write_job(tmp_path / "few", [stuck, [done], [done], stuck, None], {"0": range(5)})
    assert cells("last_calls", "missing", tmp_path / "few")[:2] == [("rank1-2,rank4",), (None,)]
    write_job(tmp_path / "many", [stuck], {"0": range(100)})
    assert cells("last_calls", "waits_for_ranks missing", tmp_path / "many")[0] == (99, "rank1-64")
    odd = [done, collective("0", 2, "broadcast")]
    write_job(tmp_path / "odd", [stuck, odd, stuck, odd, stuck], {"0": range(5)})
    assert cells("last_calls", "missing", tmp_path / "odd")[0] == ("rank1,rank3",)


def test_the_chain_of_a_build_leads_back_from_its_last_step(tmp_path):
    steps = [*STEPS, (3000, 3000, "stamp"), (2500, 4000, "docs")]
    path = write(tmp_path / ".ninja_log", ninja_log(steps))
    chain = {name: place for name, place in cells("build_steps", "name chain", path) if place}
    assert chain == {"gen.h": 1, "a.o": 2, "app": 3}
