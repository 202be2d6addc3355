"""From a file to a Panel, beside pyarrow's bare read of the same file: `python -m benchmarks.reading`.

Each reading runs in a process of its own. Memory is that process's peak above its imports.
"""

import argparse
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from tsflow.data.dataset import load_dataset
from tsflow.data.options import DatasetOptions


class Case(NamedTuple):
    name: str
    length: int | None  # days a series; None for one series of minutes
    form: str  # tidy, european or parquet
    target: int | None  # times pyarrow's time


CASES = (
    Case("tidy, many series", 1000, "tidy", 3),
    Case("tidy, one series", None, "tidy", 3),
    Case("semicolons, many series", 1000, "european", 10),
    Case("semicolons, one series", None, "european", 10),
    Case("parquet, short series", 72, "parquet", None),
)
MEMORY_TARGET = 4  # times the table's, for tidy CSV


class Cost(NamedTuple):
    wall: float
    cpu: float
    peak: int
    size: int  # the table's bytes, or the panel's values


def write(path: Path, case: Case, rows: int) -> None:
    length = case.length or rows
    index = np.arange(rows // length * length)
    times = np.datetime64("2000-01-01", "D" if case.length else "m") + index % length
    columns = {
        "time": pa.array(times if case.length else times.astype("datetime64[s]")),
        "value": pa.array(np.random.default_rng(0).gamma(2, 500, index.size).round(2)),
    }
    if case.length:
        columns["series"] = pa.array([f"item{number}" for number in range(rows // length)]).take(
            index // length
        )
    if case.form == "european":
        columns["time"] = pc.strftime(columns["time"], "%d.%m.%Y" if case.length else "%d.%m.%Y %H:%M")
        columns["value"] = pc.replace_substring(columns["value"].cast(pa.string()), ".", ",")
    if case.form == "parquet":
        pyarrow.parquet.write_table(pa.table(columns), path)
    else:
        options = pyarrow.csv.WriteOptions(delimiter=separator(case), quoting_style="none")
        pyarrow.csv.write_csv(pa.table(columns), path, options)


def separator(case: Case) -> str:
    return ";" if case.form == "european" else ","


def with_pyarrow(path: Path, case: Case) -> int:
    if case.form == "parquet":
        return pyarrow.parquet.ParquetFile(path).read().nbytes
    return pyarrow.csv.read_csv(
        path, parse_options=pyarrow.csv.ParseOptions(delimiter=separator(case))
    ).nbytes


def with_tsflow(path: Path, case: Case) -> int:
    return load_dataset(DatasetOptions(path=str(path))).panel.values.size


def measure(reader: Callable[[Path, Case], int], path: Path, case: Case) -> Cost:
    def peak() -> int:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024

    before, wall, cpu = peak(), time.perf_counter(), time.process_time()
    size = reader(path, case)
    return Cost(time.perf_counter() - wall, time.process_time() - cpu, peak() - before, size)


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3, help="the fastest counts")
    parser.add_argument("--only", default="", help="a part of the names of the cases to run")
    arguments = parser.parse_args()
    print(
        "| file | pyarrow s | tsflow s | ratio | CPU ratio | target | table MB | peak MB | ratio | target |"
    )
    print("|---" * 10 + "|")
    for case in (case for case in CASES if arguments.only in case.name):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "data")
            apart(write, path, case, arguments.rows)
            bare, ours = (
                min(apart(measure, reader, path, case) for _ in range(arguments.repeats))
                for reader in (with_pyarrow, with_tsflow)
            )
        print(
            f"| {case.name} | {bare.wall:.2f} | {ours.wall:.2f} | {ours.wall / bare.wall:.1f} "
            f"| {ours.cpu / bare.cpu:.1f} | {case.target or ''} "
            f"| {bare.size / 1e6:.0f} | {ours.peak / 1e6:.0f} "
            f"| {ours.peak / bare.size:.1f} | {MEMORY_TARGET if case.form == 'tidy' else ''} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
