"""Rows as they come from the program, and as a pandas frame."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas

# By the type that a table declares for a column. Nullable types keep integers exact, which NaN would not.
WHOLE = ("number", "count", "duration", "time", "bytes")
DTYPES = {**dict.fromkeys(WHOLE, "Int64"), "percent": "float64", "real": "float64", "flag": "boolean"}
WITHOUT_NULLS = {"Int64": "int64", "boolean": "bool"}


class Rows(list[dict[str, Any]]):
    """A list with a dictionary for each row. `columns` has their keys, even when there is no row."""

    def __init__(self, rows: Iterable[dict[str, Any]] = (), columns: Iterable[str] = ()) -> None:
        super().__init__(rows)
        self.columns = list(self[0] if self else columns)


def _type_of(values: Sequence[Any]) -> str:
    """For a column that no table declares."""
    types = {type(value) for value in values} - {type(None)}
    if types == {int}:
        return "count"
    if types == {bool}:
        return "flag"
    return "real" if types and types <= {int, float} else "text"


def _series(values: list[Any], declared: str | None) -> pandas.Series[Any]:
    import pandas

    if declared == "date":
        return pandas.to_datetime(pandas.Series(values, dtype=object), utc=True)
    dtype = DTYPES.get(declared if declared and declared != "label" else _type_of(values), "object")
    return pandas.Series(values, dtype=dtype if None in values else WITHOUT_NULLS.get(dtype, dtype))


def deliver(rows: Rows, types: Mapping[str, str], frame: bool | None) -> Any:
    """A frame if `frame` is true, or if it is None and pandas is installed; otherwise the rows."""
    if frame is False:
        return rows
    try:
        import pandas
    except ImportError:
        if frame:
            raise
        return rows
    return pandas.DataFrame({name: _series([row[name] for row in rows], types.get(name)) for name in rows.columns})
