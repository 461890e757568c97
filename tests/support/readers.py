"""Reads a Parquet export with programs that we did not write, and prints what they see as JSON.

python readers.py duckdb|pyarrow|spark FOLDER
"""

import json
import sys
from pathlib import Path


def with_duckdb(folders):
    import duckdb

    for folder in folders:
        yield duckdb.execute("SELECT * FROM read_parquet(?)", [f"{folder}/*.parquet"]).fetch_arrow_table().to_pylist()


def with_pyarrow(folders):
    import pyarrow.parquet

    for folder in folders:
        for path in folder.iterdir():
            check_statistics(pyarrow.parquet.ParquetFile(path))
        yield pyarrow.parquet.read_table(folder).to_pylist()


def check_statistics(file):
    for index in range(file.num_row_groups):
        for number, (name, values) in enumerate(file.read_row_group(index).to_pydict().items()):
            chunk = file.metadata.row_group(index).column(number)
            known = [value for value in values if value is not None]
            assert chunk.compression == "ZSTD" and chunk.statistics.null_count == len(values) - len(known)
            if chunk.statistics.has_min_max or (known and name in ("worker", "total_ns", "start_ns")):
                assert (chunk.statistics.min, chunk.statistics.max) == (min(known), max(known)), name
            assert chunk.has_dictionary_page or name != "worker" or not known


def with_spark(folders):
    from pyspark.sql import SparkSession

    local = {"spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}
    spark = SparkSession.builder.master("local[2]").config(map=local).getOrCreate()
    for folder in folders:
        yield [row.asDict() for row in spark.read.parquet(str(folder)).collect()]


if __name__ == "__main__":
    tables = sorted(path for path in Path(sys.argv[2]).iterdir() if path.is_dir())
    found = dict(zip((path.name for path in tables), globals()[f"with_{sys.argv[1]}"](tables)))
    print(json.dumps(found, default=lambda date: date.strftime("%Y-%m-%dT%H:%M:%S.%f")))
