"""Scores a Parquet table on Spark, by piping each partition through `tenon run`.

    spark-submit --files churn.onnx score.py customers.parquet scores churn.onnx --keep id

What follows the model goes to `tenon run`. The results are lines of JSON. Each worker needs `tenon` on its PATH.
"""

import argparse
import csv
import itertools
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from pyspark import SparkFiles
from pyspark.sql import Row, SparkSession

# Nothing is left to detection, which could read two partitions differently.
TABLE = ["-", "--header=true", "--separator=,", "--decimal=.", "--empty-rows=score"]


def score(model: str, flags: list[str], columns: list[str], partition: Iterable[Row]) -> Iterator[str]:
    rows = iter(partition)
    first = next(rows, None)
    if first is None:
        return
    command = ["tenon", "run", SparkFiles.get(model), *TABLE, "--threads=1", *flags, "--format=json"]
    # With a file in between, the command never takes a partition that was cut short for a whole one.
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as table:
        csv.writer(table, quoting=csv.QUOTE_NONNUMERIC).writerows(itertools.chain([columns, first], rows))
        table.seek(0)
        with subprocess.Popen(command, stdin=table, stdout=subprocess.PIPE, encoding="utf-8") as tenon:
            assert tenon.stdout is not None
            for line in tenon.stdout:
                yield line.rstrip("\n")
    if tenon.returncode != 0:  # the task fails, so Spark drops what it has written
        raise subprocess.CalledProcessError(tenon.returncode, command)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", help="a Parquet file or folder")
    parser.add_argument("results", help="a folder that does not exist yet")
    parser.add_argument("model", help="an ONNX file that --files has sent to the workers")
    parser.add_argument("flags", nargs=argparse.REMAINDER, help="for tenon run, such as --keep id")
    args = parser.parse_args()

    with SparkSession.builder.appName("tenon").getOrCreate() as spark:
        table = spark.read.parquet(args.table)
        results = table.rdd.mapPartitions(partial(score, Path(args.model).name, args.flags, table.columns))
        results.saveAsTextFile(args.results)


if __name__ == "__main__":
    main()
