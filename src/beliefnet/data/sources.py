"""Any file or table that a user gives, as named columns in pieces."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from beliefnet.core.errors import InputError, unknown_name
from beliefnet.core.files import FilePath, extension, is_gzipped, read_bytes, reading
from beliefnet.core.limits import check_limit
from beliefnet.core.parallel import spans
from beliefnet.core.variable import label, loose_label
from beliefnet.data import cluster
from beliefnet.data.chunks import Chunks, InMemory, Loader, Streamed
from beliefnet.data.header import HEAD_ROWS, MAX_COLUMNS, Wanted
from beliefnet.data.libraries import is_instance
from beliefnet.data.notation import decimal_mark
from beliefnet.data.options import ColumnOptions, TableFile, as_list
from beliefnet.data.series import to_series

PIECE_CELLS = 2_000_000
MAX_GZIPPED_PARQUET_BYTES = 500_000_000
_MODEL_EXTENSIONS = (".bif", ".json", ".xdsl", ".xml", ".xmlbif", ".net", ".dne", ".dsc", ".uai")


@dataclass(frozen=True)
class Source:
    names: list[str]
    pieces: Chunks[Any]  # of tables that `columns_of` takes apart
    where: str = "the table"
    decimal: str | None = None  # the mark that its numbers are written with, if known
    is_text: bool = False  # whether numbers come as text


def open_source(
    source: Any, options: ColumnOptions, known: Sequence[str] = (), keeps_empty_rows: bool = False
) -> Source:
    """`known` are a model's columns: they name a file with no header, and settle letter case."""
    if isinstance(source, Source):
        return source
    if isinstance(source, TableFile):
        options = source.applied_to(options)
    if isinstance(source, str | os.PathLike):
        opened = _open_file(source, options, Wanted(options.names, known, keeps_empty_rows))
    else:
        opened = _open_table(source)
    names = respelled(_renamed(opened, options.names), known)
    if not names:
        raise InputError(f"There are no columns in {opened.where}.")
    check_limit(len(names), MAX_COLUMNS, f"Columns in {opened.where}")
    if len(set(names)) < len(names):
        repeated = Counter(names).most_common(1)[0][0]
        raise InputError(f"Two columns of {opened.where} are named {repeated!r}.")
    decimal = options.decimal or opened.decimal
    return Source(names, opened.pieces, opened.where, decimal, opened.is_text)


def columns_of(piece: Any) -> list[Any]:
    if isinstance(piece, pl.DataFrame):
        return piece.get_columns()
    if is_instance(piece, "pandas", "DataFrame"):
        return [column for _, column in piece.items()]
    return piece if isinstance(piece, list) else piece.columns


def _open_table(table: Any) -> Source:
    if isinstance(table, pl.LazyFrame):
        return _open_lazy(table, "the table")
    if cluster.is_dask(table):
        return Source(_names(table.columns), cluster.partitions_of(table))
    if isinstance(table, pl.DataFrame):
        return Source(_names(table.columns), InMemory([table]))
    if is_instance(table, "pandas", "DataFrame"):
        return Source(_names(table.columns.tolist()), InMemory([table]))
    if is_instance(table, "pyarrow", "Table", "RecordBatch"):
        return Source(_names(table.schema.names), InMemory([table]))
    if isinstance(table, Mapping):
        return Source(_names(table), InMemory([_equal_columns(table)]))
    if hasattr(table, "__arrow_c_stream__"):
        with suppress(pl.exceptions.SchemaError):  # a single column has such a stream too
            return _open_table(pl.DataFrame(table))
    raise InputError(
        "Cases must be a path, a pandas, Polars, Arrow or Dask table, or a dict of columns, "
        f"not {type(table).__name__}."
    )


def _names(names: Any) -> list[str]:
    return [label(name) or f"column_{place + 1}" for place, name in enumerate(names)]


def _equal_columns(table: Mapping[Any, Any]) -> list[Any]:
    columns = []
    for name, cells in table.items():
        try:
            columns.append(cells if getattr(cells, "ndim", 0) == 1 else to_series(cells))
        except InputError as error:
            raise InputError(f"Column {name!r}: {error}") from None
        if len(columns[-1]) != len(columns[0]):
            raise InputError(
                f"Column {name!r} has {len(columns[-1])} cells, "
                f"but {next(iter(table))!r} has {len(columns[0])}."
            )
    return columns


def _open_file(path: FilePath, options: ColumnOptions, wanted: Wanted) -> Source:
    kind, where = extension(path), str(path)
    if kind in (".parquet", ".pq") or Path(path).is_dir():
        return _open_lazy(_scan_parquet(path), where)
    if kind in (".xlsx", ".xlsm"):
        from beliefnet.data.workbook import read_sheet

        names, frame = read_sheet(path, wanted, options.sheet)
        texts = (cell for c in frame.head(HEAD_ROWS) if c.dtype == pl.String for cell in c if cell)
        return Source(names, InMemory([frame]), where, decimal_mark(texts))
    if kind == ".arff":
        from beliefnet.data.arff import read_arff

        return replace(_open_table(read_arff(path)), where=where)
    if kind in _MODEL_EXTENSIONS or kind in (".xls", ".ods", ".zip"):
        raise InputError(f"{path} is not a table in CSV, TSV, Parquet, xlsx or ARFF.")
    if Path(path).is_fifo():
        raise InputError(f"{path} is a pipe, and a table is read more than once. Save it first.")
    from beliefnet.data.delimited import DelimitedFile

    file = DelimitedFile(path, wanted, options)
    pieces = cluster.loaded(file.loaders(is_remote=True)) or Streamed(file.loaders)
    return Source(file.names, pieces, where, file.decimal, is_text=True)


def _scan_parquet(path: FilePath) -> pl.LazyFrame:
    if is_gzipped(path):
        return pl.scan_parquet(read_bytes(path, MAX_GZIPPED_PARQUET_BYTES))
    place = Path(path).resolve()  # never a URL
    if not place.is_dir():
        with reading(path):
            return pl.scan_parquet(place, glob=False)
    # Shorter names first: part.2 comes before part.10.
    files = sorted(place.rglob("*.parquet"), key=lambda file: (len(str(file)), file))
    if not files:
        raise InputError(f"{path} is a directory with no .parquet files.")
    return pl.scan_parquet(files, glob=False, hive_partitioning="=" in files[0].parent.name)


def _open_lazy(frame: pl.LazyFrame, where: str) -> Source:
    length = _collect(frame.select(pl.len()), where).item()
    names = _collect(frame.head(0), where).columns

    def loaders() -> Iterator[Loader[pl.DataFrame]]:
        for span in spans(max(length, 1), max(PIECE_CELLS // max(len(names), 1), 1000)):
            yield partial(_collect, frame.slice(span.start, span.stop - span.start), where)

    return Source(_names(names), cluster.loaded(loaders()) or Streamed(loaders), where)


def _collect(frame: pl.LazyFrame, where: str) -> pl.DataFrame:
    try:
        return frame.collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"Cannot read {where}: {reason}.") from None


def _renamed(source: Source, names: Any) -> list[str]:
    if names is None:
        return source.names
    if isinstance(names, Mapping):
        for old in names.keys() - source.names:
            raise unknown_name("column", old, source.names, "in names")
        return [str(names.get(name, name)) for name in source.names]
    given = _names(as_list(names))
    if len(given) != len(source.names):
        raise InputError(
            f"names lists {len(given)} columns, but {source.where} has {len(source.names)}."
        )
    return given


def respelled(names: list[str], known: Sequence[str]) -> list[str]:
    """A name that differs from an absent known one only in case or spaces takes its spelling."""
    absent, others = set(known).difference(names), set(names).difference(known)
    if not (absent and others):
        return names
    spellings = {loose_label(name): name for name in absent}
    taken = Counter(map(loose_label, absent))
    found = Counter(map(loose_label, others))
    return [
        spellings[key] if name in others and taken[key] == found[key] == 1 else name
        for name, key in zip(names, map(loose_label, names), strict=True)
    ]
