"""A hook: scrolls the page while the profilers run."""

from typing import Any


def main(device: Any, *args: Any, **kwargs: Any) -> None:
    for _ in range(3):
        device.shell("input swipe 500 1500 500 500 300")
