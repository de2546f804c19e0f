"""How each column was read, for people."""

from collections.abc import Iterable, Iterator, Mapping

from beliefnet.core.errors import listing
from beliefnet.core.text import Report, aligned
from beliefnet.data.column import Column

_WIDEST_STATES = 48


class Columns(Report, Mapping[str, Column]):
    """Each column's reading by its name. It prints as a table."""

    def __init__(self, columns: Iterable[Column]) -> None:
        self._columns = {column.name: column for column in columns}

    def __getitem__(self, name: str) -> Column:
        return self._columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def rows(self) -> list[tuple[str, str, str]]:
        """Each column's name, kind and details."""
        return [(column.name, _kind(column), _details(column)) for column in self._columns.values()]

    def __str__(self) -> str:
        return aligned([("Column", "Read as", "Details"), *self.rows()])


def _kind(column: Column) -> str:
    count = len(column.states)
    return {
        "discrete": f"{count} state{'s' * (count != 1)}",
        "binned": f"binned in {len(column.cuts) + 1}",
        "continuous": "continuous",
        "ignored": "left out",
    }[column.kind]


def _details(column: Column) -> str:
    states = ", ".join(column.states[:_WIDEST_STATES])
    if len(states) > _WIDEST_STATES:
        states = states[:_WIDEST_STATES].rpartition(", ")[0] + ", ..."
    notes = [column.reason, "recoded" * bool(column.recode)]
    notes += [f"blank: {listing(column.blanks)}" * bool(column.blanks)]
    said = "; ".join(filter(None, notes))
    return f"{states} ({said})" if states and said else states or said
