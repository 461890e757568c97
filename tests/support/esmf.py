"""ESMF's files, from the writer that the benchmarks use too."""

import importlib.util
import sys

from support.program import ROOT, cells

_spec = importlib.util.spec_from_file_location("esmf_trace", ROOT / "bench/esmf_trace.py")
writer = sys.modules["esmf_trace"] = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(writer)
MS, Pet, coupled_run, write_trace = writer.MS, writer.Pet, writer.coupled_run, writer.write_trace


def regions(*args, **options):
    """(calls, total, self, min, max) by PET and path."""
    rows = cells("regions", "worker path calls total_ns self_ns min_ns max_ns", *args, **options)
    return {(int(row[0]), row[1]): row[2:] for row in rows}


def path_of(node):
    return (path_of(node.parent) + ";" if node.parent.parent else "") + node.name.replace(";", ":")


def spent(*pets):
    """What `regions` must give for these PETs."""
    return {
        (pet.number, path_of(node)): (len(calls), node.total_ns(), node.self_ns(), min(calls), max(calls))
        for pet in pets
        for _, node in pet.root.below()
        for calls in [node.durations]
    }


def summary_lines(pets, cores=True):
    """ESMF_Profile.summary of these PETs."""
    totals = {}
    for pet in pets:
        for depth, node in pet.root.below():
            totals.setdefault((*path_of(node).split(";"),), []).append((node.total_ns(), pet.number, depth))
    lines = [f"Region  PETs {'PEs' * cores} Count    Mean (s)    Min (s)     Min PET Max (s)     Max PET"]
    for path, each in sorted(totals.items()):
        least, most = min(each), max(each, key=lambda item: item[0])
        mean = writer.seconds(sum(item[0] for item in each) // len(each))
        lines.append(
            f"{'  ' * len(path)}{path[-1]} {f'{len(each)} ' * (1 + cores)} MULTIPLE {mean} "
            f"{writer.seconds(least[0])} {least[1]} {writer.seconds(most[0])} {most[1]:<7}"
        )
    return lines


def write_lines(path, lines):
    path.write_text("\n".join(lines) + "\n")
    return path
