"""A dynamic network: a first slice, and a slice that repeats."""

from collections.abc import Iterable, Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypedDict, Unpack

import numpy as np

from beliefnet.core.checks import random_generator, whole_number
from beliefnet.core.errors import InputError, listing, unknown_name
from beliefnet.core.limits import MAX_SAMPLE_CELLS, MAX_TABLE_CELLS, MAX_VARIABLES, check_limit
from beliefnet.core.memory import collector_paused
from beliefnet.core.progress import warn
from beliefnet.core.rows import Rows
from beliefnet.core.settings import settings
from beliefnet.core.types import Floats
from beliefnet.data.summary import Columns
from beliefnet.infer.dynamic.steps import Steps
from beliefnet.local.node import Node
from beliefnet.models.about import About, Training
from beliefnet.models.hmm import hmm_nodes
from beliefnet.models.network import Network
from beliefnet.models.path import Path
from beliefnet.models.sequences import Sequences, chosen_columns
from beliefnet.models.slices import bind_slices, same_distribution, unrolled_nodes

if TYPE_CHECKING:
    import polars as pl

    from beliefnet.data.records import Records
    from beliefnet.infer.dynamic.engine import DynamicEngine
    from beliefnet.infer.dynamic.job import Plans
    from beliefnet.models.online import OnlineFilter


class StepOptions(TypedDict, total=False):
    sequence: str | None  # the column that tells sequences apart
    time: str | None  # the column that orders a sequence's rows
    unknown: str  # "error" or "blank": what a state that the model lacks is
    threads: int | None
    memory_limit: float | None  # bytes


class _Table(NamedTuple):
    steps: Steps
    sequences: Sequences
    records: "Records"
    lengths: list[int]  # of the records' chunks


class DynamicNetwork:
    """`first` and `following` are lists of nodes; a parent in the slice before is "X[t-1]".

    A node in only one list serves both slices, and one that is equal in both is learned as one.
    `steps` is a table with one row a step, and results follow its rows. A learned model also
    finds the sequence and time columns that it was learned with.
    """

    def __init__(
        self, first: Iterable[Node], following: Iterable[Node], about: About | None = None
    ) -> None:
        self.first_slice, self.two_slices = bind_slices(first, following, about)
        self.schema, self.about = self.first_slice.schema, self.first_slice.about
        self.first = self.first_slice.nodes
        self.following = tuple(
            node if same_distribution(node, later) else later
            for node, later in zip(self.first, self.two_slices.nodes, strict=False)
        )

    @classmethod
    def hmm(
        cls,
        states: int | Iterable[object],
        observed: Mapping[str, Any],
        start: Any = None,
        transitions: Any = None,
        name: str = "state",
    ) -> Self:
        """A hidden Markov model. What is given without numbers, `fit` learns.

        `observed` maps each name to `{"mean": ..., "sd": ...}` or `{label: probabilities}`, with a
        number for each state; or, without numbers, to `float` or a list of labels.
        """
        return cls(*hmm_nodes(name, states, observed, start, transitions))

    @property
    def variables(self) -> tuple[str, ...]:
        return self.schema.names

    @property
    def arcs(self) -> tuple[tuple[str, str], ...]:
        """`(parent, child)` pairs of each slice after the first."""
        return self.two_slices.arcs

    @property
    def columns(self) -> Columns:
        return self.first_slice.columns

    @property
    def cases_seen(self) -> float:
        """The steps and the prior behind the numbers; 0 if they were not learned."""
        return self.about.cases_seen

    @property
    def training(self) -> Training | None:
        return self.about.training

    def states(self, name: str) -> tuple[str, ...]:
        return self.schema.named(name).labels

    def node(self, name: str) -> Node:
        """In each slice after the first, as are `parents` and `table`."""
        return self.following[self.schema.index(name)]

    def parents(self, name: str) -> tuple[str, ...]:
        return self.node(name).all_parents

    def table(self, name: str) -> Floats:
        return self.node(name).table()

    @cached_property
    def plans(self) -> "Plans":
        """The engine's, which `fit` shares."""
        return {}

    @cached_property
    def engine(self) -> "DynamicEngine":
        from beliefnet.infer.dynamic.engine import DynamicEngine

        lacking = dict.fromkeys(n.name for n in self.first + self.following if not n.has_numbers)
        if lacking:
            raise InputError(
                f"The network lacks probabilities for {listing(lacking)}. Give them, or learn "
                "them from sequences with `fit`."
            )
        return DynamicEngine(self.schema, self.first, self.following, self.plans)

    def unroll(self, steps: int) -> Network:
        """The same model as an ordinary network over "X[0]", "X[1]", ..."""
        count = whole_number(steps, "steps")
        check_limit(count * len(self.first), MAX_VARIABLES, "Variables in the unrolled network")
        with collector_paused():
            return Network(unrolled_nodes(self.first, self.following, count))

    def filter(self, steps: Any, target: str, **options: Unpack[StepOptions]) -> Floats:
        """Steps x states given the steps so far; steps x (mean, sd) for a continuous target."""
        return self._marginals(steps, target, False, options)

    def smooth(self, steps: Any, target: str, **options: Unpack[StepOptions]) -> Floats:
        """As `filter`, given the whole sequence."""
        return self._marginals(steps, target, True, options)

    def forecast(
        self, steps: Any, target: str, ahead: int, **options: Unpack[StepOptions]
    ) -> Floats:
        """As `filter`, for each of the `ahead` steps after one sequence."""
        index, count = self.schema.index(target), whole_number(ahead, "ahead")
        cells = count * max(len(self.schema), self.schema[index].size)
        check_limit(cells, MAX_TABLE_CELLS, "Cells in the forecast")
        with _settings(options):
            past, sequences, *_ = self._read(steps, options)
            if len(past.starts) > 1:
                raise InputError(
                    f"forecast takes one sequence, but there are {len(past.starts):,}."
                )
            with sequences.naming_impossible_steps():
                return self.engine.forecast(past, index, count)

    def online(self, target: str) -> "OnlineFilter":
        """A filter whose `update(given)` takes one step at a time."""
        from beliefnet.models.online import OnlineFilter

        return OnlineFilter(self.engine, self.first_slice.findings, self.schema.index(target))

    def log_likelihood(self, steps: Any, **options: Unpack[StepOptions]) -> float:
        """log P(steps), with blanks summed out. An impossible step warns, and gives -inf."""
        return self._step_logs(steps, options)[0]

    def log_likelihoods(self, steps: Any, **options: Unpack[StepOptions]) -> dict[Any, float]:
        """That of each sequence, by its label."""
        _, logs, sequences = self._step_logs(steps, options)
        if not len(logs):
            return {}
        totals = np.add.reduceat(logs, np.flatnonzero(sequences.firsts)).tolist()
        return dict(zip(sequences.labels or [None], totals, strict=True))

    def explain(self, steps: Any, **options: Unpack[StepOptions]) -> Path:
        """The most probable path of every variable that has a blank or no column."""
        return self.explanations(steps, 1, **options)[0]

    def explanations(self, steps: Any, top: int = 5, **options: Unpack[StepOptions]) -> list[Path]:
        """The `top` most probable paths, best first; fewer if no more are possible."""
        with _settings(options):
            table = self._read(steps, options)
            found = self._paths(table, whole_number(top, "top"))
        limits = options.get("threads"), options.get("memory_limit")
        log_evidence = partial(self._log_evidence, table.steps, *limits)
        return [Path(self._values(table, path), log, log_evidence) for path, log in found]

    def complete(self, steps: Any, **options: Unpack[StepOptions]) -> Any:
        """The table with its blanks and absent columns filled by the most probable path."""
        with _settings(options):
            table = self._read(steps, options)
            path, _ = self._paths(table, 1)[0]
        codes, numbers = (table.sequences.by_row(lines.T).T for lines in (path.codes, path.numbers))
        rows, ends = (
            Rows(codes, numbers, np.ones(len(path))),
            np.cumsum([0, *table.lengths]).tolist(),
        )
        return table.records.filled([rows.take(span) for span in map(slice, ends, ends[1:])])

    def sample(self, n: int, seed: int = 0, *, sequences: int | None = None) -> "pl.DataFrame":
        """One sequence of `n` steps; or so many `sequences`, numbered in a column "sequence"."""
        import polars as pl

        from beliefnet.data.frames import rows_to_frame

        length = whole_number(n, "n", least=0)
        count = 1 if sequences is None else whole_number(sequences, "sequences")
        check_limit(count * length * len(self.schema), MAX_SAMPLE_CELLS, "Cells in the sample")
        if sequences is not None and "sequence" in self.variables:
            raise InputError("A variable is called 'sequence', so no column can number sequences.")
        drawn = self.engine.draw(np.tile(np.arange(length) == 0, count), random_generator(seed))
        rows = Rows(drawn.codes, drawn.numbers, np.ones(len(drawn)))
        frame = rows_to_frame(rows, self.schema, self.about.columns)
        if sequences is None:
            return frame
        return frame.insert_column(0, pl.Series("sequence", np.repeat(np.arange(count), length)))

    def _repr_html_(self) -> str:
        from beliefnet.models.pictures.scenes import draw

        return str(draw(self))

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key not in ("engine", "plans")}

    def __repr__(self) -> str:
        return f"<DynamicNetwork: {len(self.first)} variables, {len(self.arcs)} arcs a slice>"

    def _read(self, source: Any, options: StepOptions) -> _Table:
        records = self.first_slice.records(source, options.get("unknown", "error"))
        chunks = records.map(_itself)
        named = options.get("sequence"), options.get("time")
        chosen = chosen_columns(named, self.about.columns, self.variables, records.names)
        sequences = Sequences.single(len(records))
        if chosen != (None, None):
            sequences = Sequences.of(records.identifiers(), *chosen)
        return _Table(sequences.steps(chunks), sequences, records, list(map(len, chunks)))

    def _marginals(self, source: Any, target: str, smooths: bool, options: StepOptions) -> Floats:
        index = self.schema.index(target)
        with _settings(options):
            steps, sequences, *_ = self._read(source, options)
            if not len(steps):
                return np.empty((0, self.schema[index].size or 2))
            with sequences.naming_impossible_steps():
                return sequences.by_row(self.engine.marginals(steps, index, smooths))

    def _step_logs(self, source: Any, options: StepOptions) -> tuple[float, Floats, Sequences]:
        with _settings(options):
            steps, sequences, *_ = self._read(source, options)
            logs = self.engine.log_likelihoods(steps) if len(steps) else np.empty(0)
        total = float(np.add.reduce(logs))
        if total == -np.inf:
            warn(sequences.impossible(int(logs.argmin())))
        return total, logs, sequences

    def _paths(self, table: _Table, top: int) -> list[tuple[Steps, float]]:
        if not len(table.steps):
            return [(table.steps, 0.0)]
        way_out = "Ask for fewer."
        check_limit(top * len(table.steps), MAX_SAMPLE_CELLS, "Steps in all the paths", way_out)
        with table.sequences.naming_impossible_steps():
            return self.engine.explanations(table.steps, top)

    def _values(self, table: _Table, path: Steps) -> dict[str, Any]:
        values, by_row, has_blank = {}, table.sequences.by_row, table.steps.has_blank
        for variable, slot in zip(self.schema, self.schema.slots.tolist(), strict=True):
            if variable.is_continuous:
                if has_blank[len(path.codes) + slot]:
                    values[variable.name] = by_row(path.numbers[slot])
            elif has_blank[slot]:
                labels = np.array(variable.labels, dtype=object)
                values[variable.name] = labels.take(by_row(path.codes[slot]))
        return values

    def _log_evidence(self, steps: Steps, threads: int | None, memory_limit: float | None) -> float:
        with settings(threads, memory_limit):
            return float(self.engine.log_likelihoods(steps).sum()) if len(steps) else 0.0


def _settings(options: StepOptions) -> Any:
    for name in options:
        if name not in StepOptions.__annotations__:
            raise unknown_name("option", name, StepOptions.__annotations__)
    return settings(options.get("threads"), options.get("memory_limit"))


def _itself(rows: Rows) -> Rows:
    return rows
