"""Writes the results of experiments, and reads CSV files."""

import csv

HEADER = "run_id,position,device,subject,browser,repetition,status,profiler,metric,value"


def read_csv(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def write_results(folder, subjects, metric="wall_ns"):
    """An experiment's folder, from a list of values for each subject. A None is a run that failed."""
    folder.mkdir(parents=True, exist_ok=True)
    runs = [(name, i + 1, value) for name, values in subjects.items() for i, value in enumerate(values)]
    in_turn = sorted(enumerate(runs), key=lambda run: run[1][1])
    with open(folder / "runs.csv", "w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(HEADER.split(","))
        for position, (run_id, (name, repetition, value)) in enumerate(in_turn, 1):
            status, value = ("failed", 1) if value is None else ("ok", value)
            writer.writerow([run_id, position, "local", name, "", repetition, status, "time", metric, value])
    return folder
