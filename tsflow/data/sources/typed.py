"""Parquet files and DataFrames, whose columns have types already."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from tsflow.core.errors import InputError
from tsflow.data import limits
from tsflow.data.cells.numerals import NumberStyle
from tsflow.data.coded import as_column, coded
from tsflow.data.options import DatasetOptions
from tsflow.data.sources.source import SAMPLE_ROWS, Cells, NoTableError, Role, TableSource

if TYPE_CHECKING:
    import pandas as pd


class TypedSource(TableSource):
    """A table of typed columns: `head` is its first rows, and `load` fetches one whole column."""

    def __init__(
        self, label: str, head: pa.Table, load: Callable[[int], pa.ChunkedArray], options: DatasetOptions
    ) -> None:
        if not head.num_rows or not head.num_columns:
            raise NoTableError(label)
        self.label, self._load = label, load
        pandas_facts = head.schema.pandas_metadata or {}
        self._dtypes = {each["field_name"]: each["numpy_type"] for each in pandas_facts.get("columns", ())}
        self._fields = head.schema.names
        # pandas stores an index that counts evenly, such as one of years, as its bounds alone.
        indexes = pandas_facts.get("index_columns", ())
        self._ranges = [index for index in indexes if isinstance(index, dict) and index["name"]]
        self.names = ["" if name.startswith("__index_level_") else name.strip() for name in self._fields]
        self.names += [str(index["name"]) for index in self._ranges]
        self.sample = [_texts(self._column(i, head.column)[:SAMPLE_ROWS]) for i in range(len(self.names))]
        self.aliases, self.facts, self.settled = [], [], {}
        self.style = NumberStyle(options.decimal, missing=options.missing or ())

    def _column(self, column: int, load: Callable[[int], pa.ChunkedArray]) -> pa.ChunkedArray:
        if column >= len(self._fields):
            index = self._ranges[column - len(self._fields)]
            return as_column(np.arange(index["start"], index["stop"], index["step"]))
        values, dtype = load(column), self._dtypes.get(self._fields[column]) or ""
        if isinstance(values.type, pa.BaseExtensionType):
            values = pa.chunked_array([chunk.storage for chunk in values.chunks], values.type.storage_type)
        return _period_starts(values, dtype) if dtype.startswith("period[") else values

    def read(self, roles: Mapping[int, Role]) -> Cells:
        columns = {column: self._column(column, self._load) for column in roles}
        for column, values in columns.items():
            if pa.types.is_nested(values.type) or pa.types.is_binary(values.type):
                try:
                    columns[column] = values.cast(pa.string())
                except pa.ArrowException:
                    name = self.title(column)
                    problem = f"column {name!r} holds {values.type}, not times, numbers or text."
                    raise InputError(problem, "Give it one value a row.", key="dataset.path") from None
        return columns

    def locate(self, row: int) -> str:
        return f"{self.label}, row {row + 1}"


def _texts(column: pa.ChunkedArray) -> list[str]:
    try:
        codes, labels = coded(column)
    except pa.ArrowException:
        return [str(column.type)] * len(column)
    return [labels[code] for code in codes.tolist()]


def _period_starts(ordinals: pa.ChunkedArray, dtype: str) -> pa.ChunkedArray:
    import pandas as pd

    counts = ordinals.fill_null(np.iinfo(np.int64).min).to_numpy()
    return pa.chunked_array([pa.array(pd.PeriodIndex.from_ordinals(counts, freq=dtype[7:-1]).start_time)])


@contextmanager
def _as_parquet(label: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        problem = f"{label} cannot be read as Parquet: {str(error).strip()}"
        raise InputError(problem, "Export it again.", key="dataset.path") from None


def open_parquet(path: Path, options: DatasetOptions) -> TypedSource:
    import pyarrow.parquet as pq

    with _as_parquet(path.name):
        schema = pq.read_schema(path)
        texts = [field.name for field in schema if field.type in (pa.string(), pa.large_string())]
        file = pq.ParquetFile(path, read_dictionary=texts)
        limits.check_rows(path.name, file.metadata.num_rows)
        head = pa.Table.from_batches(list(islice(file.iter_batches(SAMPLE_ROWS), 1)), file.schema_arrow)
    load = _as_parquet(path.name)(lambda column: file.read([schema.names[column]]).column(0))
    return TypedSource(path.name, head, load, options)


def open_partitioned(folder: Path, paths: list[Path], options: DatasetOptions) -> TypedSource:
    """Parquet files as one table. Folders named like store=007 give a column of text."""
    import pyarrow.dataset as ds
    import pyarrow.parquet as pq

    folders = (part for path in paths for part in path.relative_to(folder).parent.parts)
    keys = dict.fromkeys(part.partition("=")[0] for part in folders if "=" in part)
    with _as_parquet(folder.name):
        stored = pa.unify_schemas([pq.read_schema(path) for path in paths], promote_options="permissive")
        added = pa.schema([(key, pa.string()) for key in keys if key not in stored.names])
        schema = pa.schema([*stored, *added], stored.metadata)
        partitioning = ds.partitioning(added, flavor="hive")
        files = ds.dataset(
            [*map(str, paths)], schema, "parquet", partitioning=partitioning, partition_base_dir=str(folder)
        )
        limits.check_rows(folder.name, rows := files.count_rows())
        spread = np.arange(0, rows, rows // SAMPLE_ROWS + 1)  # from every partition, so that keys vary
        head = files.take(spread)
    load = _as_parquet(folder.name)(lambda column: files.to_table([schema.names[column]]).column(0))
    return TypedSource(folder.name, head, load, options)


def open_frame(frame: "pd.DataFrame", options: DatasetOptions) -> TypedSource:
    table = frame_table(frame)
    return TypedSource("the DataFrame", table.slice(0, SAMPLE_ROWS), table.column, options)


def frame_table(frame: "pd.DataFrame") -> pa.Table:
    """A DataFrame or Series as the table that is read. Saved as Parquet, it reads the same."""
    import pandas as pd

    if isinstance(frame, pd.Series):
        frame = frame.to_frame("value" if frame.name is None else frame.name)
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"data is a {type(frame).__name__}.", "Pass a pandas DataFrame.", key="dataset")
    names = ["/".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame.columns]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        problem = f"the DataFrame has several columns named {min(repeated)!r}."
        raise InputError(problem, "Rename them.", key="dataset")
    frame = frame.set_axis(names, axis="columns")
    if frame.index.name in names or (frame.index.names == [None] and frame.index.dtype.kind in "iu"):
        frame = frame.reset_index(drop=True)  # row numbers, or a copy of a column
    for name in names:
        if frame[name].dtype == object and pd.api.types.infer_dtype(frame[name]).startswith("mixed"):
            frame = frame.assign(**{name: frame[name].astype("string")})
    try:
        return pa.Table.from_pandas(frame)
    except (pa.ArrowException, TypeError, OverflowError) as error:
        problem = f"the DataFrame cannot be read: {error}"
        raise InputError(problem, "Convert that column.", key="dataset") from None
