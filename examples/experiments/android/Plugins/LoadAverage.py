"""A plugin as Android Runner has them: the device's load average at the end of each run."""

from __future__ import annotations

import csv
import time
from pathlib import Path
from typing import Any


class LoadAverage:
    def __init__(self, parameters: dict[str, Any], paths: dict[str, str]) -> None:
        self.is_running = False

    def dependencies(self) -> list[str]:
        return []

    def load(self, device: Any) -> None:
        pass

    def set_output(self, folder: str) -> None:
        self.folder = Path(folder)

    def start_profiling(self, device: Any, **kwargs: Any) -> None:
        self.is_running = True

    def stop_profiling(self, device: Any, **kwargs: Any) -> None:
        if self.is_running:  # it is called once more at the end
            self.is_running = False
            self.load_average = device.shell("cat /proc/loadavg").split()[0]

    def collect_results(self, device: Any) -> None:
        """The mean of each column of a new CSV file becomes a metric of the run."""
        (self.folder / f"load_{time.time_ns()}.csv").write_text(f"load\n{self.load_average}\n")

    def unload(self, device: Any) -> None:
        pass

    def aggregate_subject(self) -> None:
        pass

    def aggregate_end(self, data_folder: str, result_file: str) -> None:
        with open(result_file, "w", newline="") as result:
            table = csv.writer(result)
            table.writerow(["subject", "load"])
            for file in sorted(Path(data_folder).glob("**/LoadAverage/load_*.csv")):
                table.writerow([file.parent.parent.relative_to(data_folder), file.read_text().split()[1]])
