"""Memory over time, by operator and at the peak, on traces small enough to work out by hand."""

from support.traces import label, op, step
from support.views import memory_event, rows


def training():
    """1,000 bytes were allocated before profiling. The peak is 1,700, at 32."""
    events = [step(1, 0, 500), label("forward", 5, 55), op("mm", 10, 10), op("empty", 11, 2), op("relu", 30, 10)]
    for ts, size, address, total in [
        (11, 400, 0xA0, 1400),
        (13, 50, 0xB0, 1450),  # at the end of "empty", so in "mm"
        (15, -50, 0xB0, 1400),
        (31, 100, 0xB0, 1500),
        (32, 200, 0xC0, 1700),
        (50, -400, 0xA0, 1300),
        (70, -1000, 0xF0, 300),
    ]:
        events.append(memory_event(ts, size, address, total, **{"Total Reserved": 2000}))
    return events


def test_memory_by_operator(tmp_path):
    columns = "name allocations allocated_bytes net_bytes self_allocations self_allocated_bytes self_net_bytes"
    assert rows(tmp_path, "operator_memory", columns, training()) == [
        ("forward", 4, 750, 300, 0, 0, -400),
        ("mm", 2, 450, 400, 1, 50, 0),
        ("empty", 1, 400, 400, 1, 400, 400),
        ("relu", 2, 300, 300, 2, 300, 300),
        (None, 0, 0, -1000, 0, 0, -1000),
    ]


def test_what_is_live_at_the_peak(tmp_path):
    assert rows(tmp_path, "memory_at_peak", "path live_bytes allocations share_pct peak_time_ns", training()) == [
        ("(allocated earlier)", 1000, None, 58.82, 32),
        ("forward;mm;empty", 400, 1, 23.53, 32),
        ("forward;relu", 300, 2, 17.65, 32),
    ]


def test_an_allocation_ends_at_the_next_release_of_its_address_on_its_device(tmp_path):
    events = [*training(), memory_event(12, -400, 0xA0, device=1)]
    assert rows(tmp_path, "allocations", "id size_bytes time_ns lifetime_ns", events, "--sort", "id") == [
        (1, 400, 11, 39),
        (2, 50, 13, 2),
        (3, 100, 31, None),
        (4, 200, 32, None),
    ]


def test_an_event_belongs_to_an_op_of_its_own_thread(tmp_path):
    events = [op("mm", 0, 10), op("mm", 1, 8), memory_event(2, 8), memory_event(3, 4, tid=2)]
    assert rows(tmp_path, "operator_memory", "name allocated_bytes", events) == [("mm", 8), (None, 4)]
    assert rows(tmp_path, "memory_at_peak", "path", events) == []  # there are no addresses


def test_the_curve_keeps_peaks_and_marks_failures(tmp_path):
    events = [op("all", 0, 5000), memory_event(100, 10), memory_event(2001, 90), memory_event(2002, -95)]
    events += [memory_event(3005, 999, name="[OutOfMemory]")]
    assert rows(tmp_path, "memory_curve", "time_ns allocated_bytes out_of_memory", events) == [
        (100, 10, False),
        (1990, 10, False),
        (2000, 100, False),
        (2010, 5, False),
        (2990, 5, False),
        (3000, 5, True),
        (3010, 5, False),
        (4990, 5, False),
    ]


def test_the_curve_is_bounded(tmp_path):
    events = [memory_event(7 * i, 1) for i in range(3000)]
    levels = rows(tmp_path, "memory_curve", "allocated_bytes", events)
    assert 200 <= len(levels) <= 500
    assert levels[-1] == (3000,)
