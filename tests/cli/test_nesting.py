"""Nesting and ownership on random traces, against versions that compare every pair of spans."""

import random
from collections import defaultdict
from dataclasses import dataclass, field

from support.program import table
from support.traces import call, kernel, kineto, op, span, write

WORKERS = 300


@dataclass(eq=False)
class Node:
    name: str
    start: int
    end: int
    parent: "Node" = None
    children: list = field(default_factory=list)
    calls: list = field(default_factory=list)
    device: int = 0

    def covered(self, others):
        return len({t for other in others for t in range(other.start, other.end)})

    def ancestors(self):
        return [*self.parent.ancestors(), self.parent] if self.parent else []


def random_nodes(rng, names):
    starts = [rng.randrange(30) for _ in range(rng.randrange(1, 14))]
    return [Node(rng.choice(names), start, start + rng.choice([0, 1, 2, 5, 9, 30 - start])) for start in starts]


def last_holding(candidates, inner):
    holding = [o for o in candidates if o.start <= inner.start < o.end and inner.end <= o.end]
    return holding[-1] if holding else None


def nest(nodes):
    ordered = sorted(nodes, key=lambda node: (node.start, -node.end))
    for index, node in enumerate(ordered):
        node.parent = last_holding(ordered[:index], node)
        if node.parent:
            node.parent.children.append(node)
    return ordered


def add(totals, key, *figures):
    totals[key] = [old + new for old, new in zip(totals[key], figures)]


def found(name, key, columns, folder):
    """With times in microseconds."""
    return {
        (row["worker"], row[key]): [row[column] // (1000 if "_ns" in column else 1) for column in columns.split()]
        for row in table(name, folder)
    }


def test_spans_and_regions(tmp_path):
    rng = random.Random(1)
    spans, regions = defaultdict(lambda: [0] * 3), defaultdict(lambda: [0] * 3)
    for worker in map(str, range(WORKERS)):
        tracks = [random_nodes(rng, "abc") for _ in range(2)]
        events = [span(n.name, n.start, n.end - n.start, tid=tid) for tid, nodes in enumerate(tracks) for n in nodes]
        write(tmp_path / f"{worker}.json", events)
        for node in (node for nodes in tracks for node in nest(nodes)):
            length, above = node.end - node.start, [ancestor.name for ancestor in node.ancestors()]
            own = length - node.covered(node.children)
            add(spans, (worker, node.name), 1, 0 if node.name in above else length, own)
            add(regions, (worker, ";".join([*above, node.name])), 1, length, own)
    assert found("spans", "name", "calls total_ns self_ns", tmp_path) == spans
    assert found("regions", "path", "calls total_ns self_ns", tmp_path) == regions


def add_op(totals, worker, node):
    """Returns its device time."""
    while len(node.children) == 1 and node.children[0].name == node.name:
        node.calls += node.children[0].calls
        node.children = node.children[0].children
    length, device = node.end - node.start, sum(each.device for each in node.calls)
    device_total = device + sum(add_op(totals, worker, child) for child in node.children)
    add(totals, (worker, node.name), 1, length, length - node.covered(node.children + node.calls), device_total, device)
    return device_total


def test_operators(tmp_path):
    rng = random.Random(2)
    expected = defaultdict(lambda: [0] * 5)
    for worker in map(str, range(WORKERS)):
        ops, calls = random_nodes(rng, "aab"), random_nodes(rng, ["launch"])
        events = [op(node.name, node.start, node.end - node.start) for node in ops]
        ordered = nest(ops)
        for number, node in enumerate(calls, 1):
            node.device = rng.randrange(50)
            events.insert(rng.randrange(len(events) + 1), call(node.start, node.end - node.start, number))
            events.append(kernel("k", rng.randrange(99), node.device, number))
            if owner := last_holding(ordered, node):
                owner.calls.append(node)
        write(tmp_path / f"{worker}.json", kineto(events))
        for root in (node for node in ordered if not node.parent):
            add_op(expected, worker, root)
    columns = "calls host_total_ns host_self_ns device_total_ns device_self_ns"
    assert found("operators", "name", columns, tmp_path) == expected
