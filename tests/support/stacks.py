"""Profiles of stacks in every format. A profile is a list of (stack, count); a stack is names, root first."""

import json
import random
import struct
from collections import Counter

from support.program import cells


def functions(*args, **options):
    return {name: (own, total) for name, own, total in cells("functions", "name self total", *args, **options)}


def expected_functions(profile):
    own, total = Counter(), Counter()
    for stack, count in profile:
        own[stack[-1]] += count
        for name in set(stack):
            total[name] += count
    return {name: (own[name], total[name]) for name in total}


def random_profile(seed, size=200):
    """Stacks recur, recurse, and share their starts; and names are the starts of other names."""
    rng = random.Random(seed)
    names = ["main", "ma", "main loop", "parse", "parse2", "größe", "a", "a 1", "Vec<T>::push", "x.y"]
    profile, stack = [], []
    for _ in range(size):
        stack = stack[: rng.randint(0, len(stack))] + rng.choices(names, k=rng.randint(0, 3)) or ["main"]
        profile.append((tuple(stack), rng.randint(1, 3)) if rng.random() < 0.8 or not profile else rng.choice(profile))
    return profile


def single_samples(profile):
    return [stack for stack, count in profile for _ in range(count)]


def numbered_names(profile):
    return {name: number for number, name in enumerate(sorted({name for stack, _ in profile for name in stack}), 1)}


def varint(value):
    value &= 2**64 - 1
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def message(*fields):
    """Each field is (number, value), and a value an integer, text or bytes."""
    out = b""
    for number, value in fields:
        data = value.encode() if isinstance(value, str) else value
        out += (
            varint(number << 3) + varint(data)
            if isinstance(data, int)
            else varint(number << 3 | 2) + varint(len(data)) + data
        )
    return out


def records(*messages):
    return b"rbperf\0\0" + b"".join(struct.pack("<I", len(each)) + each for each in messages)


def folded(profile):
    return "".join(f"{';'.join(stack)} {count}\n" for stack, count in profile).encode()


def perf_script(profile):
    return "".join(
        f"app 7 [001] 10.{number:06d}:    1000000 cpu-clock: \n"
        + "".join(f"\t    4011a0 {name}+0x1f (/opt/app)\n" for name in reversed(stack))
        + "\n"
        for number, stack in enumerate(single_samples(profile))
    ).encode()


def rbperf_streaming(profile):
    return records(
        b"", *(message((4, 7), *((7, message((2, name))) for name in stack)) for stack in single_samples(profile))
    )


def rbperf_compact(profile):
    keys = numbered_names(profile)
    samples = [
        message(*((8, message((1, 99), (2, keys[name]))) for name in stack)) for stack in single_samples(profile)
    ]
    texts = [message((1, key), (2, name)) for name, key in {**keys, "": 99}.items()]
    return b"rbperf\1\0" + message(*((8, sample) for sample in samples), *((9, text) for text in texts))


def pprof(profile, types=(("samples", "count"),), values=lambda count: [count], more=()):
    ids = numbered_names(profile)
    texts = ["", *ids, *(word for pair in types for word in pair)]
    return message(
        *((1, message((1, texts.index(name)), (2, texts.index(unit)))) for name, unit in types),
        *(
            (2, message((1, b"".join(varint(ids[name]) for name in reversed(stack))), *((2, v) for v in values(count))))
            for stack, count in profile
        ),
        *((4, message((1, number), (4, message((1, number), (2, 10 * number))))) for number in ids.values()),
        *((5, message((1, number), (2, number))) for number in ids.values()),
        *((6, text) for text in texts),
        *((number, texts.index(text)) for number, text in more),
    )


def speedscope_file(names, *profiles):
    return json.dumps({"shared": {"frames": [{"name": name} for name in names]}, "profiles": profiles}).encode()


def speedscope_sampled(profile, unit="none"):
    ids = numbered_names(profile)
    samples = [[ids[name] - 1 for name in stack] for stack, _ in profile]
    weights = [count for _, count in profile]
    return speedscope_file(ids, {"type": "sampled", "unit": unit, "samples": samples, "weights": weights})


def speedscope_evented(profile):
    ids, events, at = numbered_names(profile), [], 0
    for stack, count in profile:
        events += [{"type": "O", "frame": ids[name] - 1, "at": at} for name in stack]
        events += [{"type": "C", "frame": ids[name] - 1, "at": at + count} for name in reversed(stack)]
        at += count + 5
    return speedscope_file(ids, {"type": "evented", "unit": "none", "endValue": at, "events": events})


def stackprof(profile):
    ids = numbered_names(profile)
    raw = [number for stack, count in profile for number in (len(stack), *(ids[name] for name in stack), count)]
    frames = {number: {"name": name, "file": None, "line": None} for name, number in ids.items()}
    return json.dumps({"mode": "cpu", "interval": 1000, "frames": frames, "raw": raw}).encode()


def v8(profile):
    ids = {(): 1}
    for stack, _ in profile:
        for depth in range(len(stack)):
            ids.setdefault(stack[: depth + 1], len(ids) + 1)
    nodes = {
        stack: {"id": number, "callFrame": {"functionName": stack[-1] if stack else "(root)"}}
        for stack, number in ids.items()
    }
    for stack, number in list(ids.items())[1:]:
        nodes[stack[:-1]].setdefault("children", []).append(number)
    samples = [ids[stack] for stack in single_samples(profile)]
    return json.dumps(
        {"nodes": list(nodes.values()), "startTime": 5, "samples": samples, "timeDeltas": [100] * len(samples)}
    ).encode()


TEXT_WRITERS = [folded, perf_script, speedscope_sampled, speedscope_evented, stackprof, v8]
WRITERS = [*TEXT_WRITERS, rbperf_streaming, rbperf_compact, pprof]


def saved(folder, content, name="profile"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path
