"""Operators by shape, stack, label and module, on traces small enough to work out by hand."""

from support.traces import call, kernel, label, op, step
from support.views import frame, gradient_arrow, inputs, rows

MODULES = "path calls host_total_ns host_self_ns device_total_ns device_self_ns ops"


def test_shapes_split_an_op_and_keep_those_without(tmp_path):
    events = [step(1, 0, 100), op("mm", 0, 10, **inputs((2, 3), (3, 4))), op("mm", 20, 20, **inputs((2, 3), (3, 4)))]
    events += [op("mm", 50, 7, **inputs((8, 3), (3, 4))), call(51, 2, 1), kernel("k", 60, 9, 1), op("mm", 70, 1)]
    assert rows(tmp_path, "shapes", "shapes calls host_self_ns device_total_ns", events) == [
        ("[[2,3],[3,4]]", 2, 30, 0),
        ("[[8,3],[3,4]]", 1, 5, 9),
        (None, 1, 1, 0),
    ]


def test_a_stack_is_the_frames_that_contain_the_op(tmp_path):
    events = [op("same", 10, 30), label("outlasts", 55, 20), op("elsewhere", 12, 9, tid=2), op("after", 80, 2)]
    events += [frame("main", 0, 100), frame("f", 10, 30), frame("__enter__", 50, 10)]
    assert rows(tmp_path, "operator_stacks", "name stack", events) == [
        ("same", "main;f"),
        ("outlasts", "main"),
        ("elsewhere", None),
        ("after", "main"),
    ]


def test_addresses_do_not_split_stacks(tmp_path):
    events = [op("to", 1, 2), frame("<built-in method to of Tensor object at 0x7f10>", 0, 5)]
    events += [op("to", 11, 2), frame("<built-in method to of Tensor object at 0x7f20>", 10, 5)]
    assert rows(tmp_path, "operator_stacks", "stack calls", events) == [("<built-in method to of Tensor object>", 2)]


def test_a_stated_stack_is_turned_to_start_at_the_outermost_frame(tmp_path):
    events = [op("mm", 0, 2, **{"Call stack": "inner;outer;"}), op("mm", 5, 2, **{"Call stack": "inner;outer"})]
    assert rows(tmp_path, "operator_stacks", "stack calls", events) == [("outer;inner", 2)]


def test_labels_have_the_device_time_below_them(tmp_path):
    events = [step(1, 0, 99), label("forward", 0, 50), op("mm", 5, 10), call(6, 1, 1), kernel("k", 20, 70, 1)]
    assert rows(tmp_path, "labels", "name calls device_total_ns device_self_ns", events) == [("forward", 1, 70, 0)]


def model():
    events = [frame("nn.Module: Net_0", 0, 100), frame("net.py(3): forward", 1, 98)]
    events += [frame("nn.Module: Linear_0", 10, 20), frame("nn.Module: Linear_0", 40, 10)]
    events += [op("linear", 12, 15), op("addmm", 13, 10), call(14, 1, 1), op("relu", 60, 10), call(61, 1, 2)]
    return [*events, kernel("gemm", 200, 30, 1), kernel("clamp", 230, 4, 2)]


def test_modules_form_a_tree(tmp_path):
    assert rows(tmp_path, "modules", f"{MODULES} type backward_host_ns", model()) == [
        ("Net_0", 1, 100, 70, 34, 4, 1, "Net", None),
        ("Net_0;Linear_0", 2, 30, 30, 30, 30, 1, "Linear", None),
    ]


def test_backward_time_follows_the_arrows_and_counts_once(tmp_path):
    engine = "autograd::engine::evaluate_function: "
    events = [op(engine + "AddmmBackward0", 320, 50, tid=2), op("AddmmBackward0", 321, 30, tid=2)]
    events += [call(322, 1, 3, tid=2), op("sum", 355, 9, tid=2), call(356, 1, 4, tid=2)]
    events += [kernel("gemm", 400, 60, 3), kernel("reduce", 460, 5, 4), op("ReluBackward0", 300, 8, tid=2)]
    events += [*gradient_arrow(1, 13, 321), *gradient_arrow(2, 12, 355), *gradient_arrow(3, 60, 300)]
    assert rows(tmp_path, "modules", "path backward_host_ns backward_device_ns", model() + events) == [
        ("Net_0", 58, 65),
        ("Net_0;Linear_0", 50, 65),
    ]


def test_lightning_labels_replace_the_frames(tmp_path):
    events = [label("[pl][profile]training_step", 2, 90), label("[pl][module]torch.nn.Linear: encoder.fc", 11, 18)]
    assert rows(tmp_path, "modules", f"{MODULES} type", model() + events) == [
        ("training_step", 1, 90, 72, 34, 4, 1, None),
        ("training_step;encoder.fc", 1, 18, 18, 30, 30, 1, "torch.nn.Linear"),
    ]


def test_deep_nesting_needs_no_recursion(tmp_path):
    depth = 20000
    events = [frame("nn.Module: M_0", i, 2 * (depth - i) + 1) for i in range(depth)] + [op("mm", depth, 1)]
    assert rows(tmp_path, "operator_stacks", "stack", events) == [(";".join(["nn.Module: M_0"] * depth),)]
    assert rows(tmp_path, "modules", "path host_self_ns", events, "--limit", 1) == [("M_0", 2)]
