"""The questions that networks and mixtures answer alike, written against `core.engine`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from math import inf, isnan, prod
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np

from beliefnet.core.checks import one_of, random_generator, whole_number
from beliefnet.core.engine import Engine
from beliefnet.core.errors import ImpossibleEvidenceError, InputError
from beliefnet.core.limits import MAX_SAMPLE_CELLS, MAX_TABLE_CELLS, check_limit
from beliefnet.core.progress import warn
from beliefnet.core.rows import Evidence
from beliefnet.core.settings import settings
from beliefnet.core.types import Flags, Floats, Indexes
from beliefnet.core.variable import Schema
from beliefnet.data.column import Column
from beliefnet.data.summary import Columns
from beliefnet.local.gaussian import Gaussian
from beliefnet.local.node import Node
from beliefnet.local.table import Table
from beliefnet.models import batches
from beliefnet.models.about import About, Training
from beliefnet.models.explanation import Explanation
from beliefnet.models.findings import FindingReader, Given, impossible
from beliefnet.models.posterior import Posterior

if TYPE_CHECKING:
    import polars as pl

    from beliefnet.data.records import Records

Names: TypeAlias = str | Iterable[str]


class Model(ABC):
    """A distribution over named variables. No call changes it, and threads may share it.

    `given` maps a name to a state, a number, a set of states, or a dict from state to likelihood.
    `threads` and `memory_limit` (bytes) apply to one call; `bn.settings` sets them for a block.
    """

    def __init__(self, schema: Schema, about: About | None) -> None:
        self.schema = schema
        self._given_about = about

    @cached_property
    def about(self) -> About:
        """With a column for each variable."""
        about = self._given_about or About()
        read = {column.name for column in about.columns}
        if declared := [Column.of(one) for one in self.schema if one.name not in read]:
            about = replace(about, columns=(*about.columns, *declared))
        return about

    @cached_property
    @abstractmethod
    def engine(self) -> Engine:
        """Built on first use, and left out of pickles."""

    @abstractmethod
    def do(self, interventions: Mapping[str, Any]) -> Self:
        """The model after setting each variable to a state, a number or a distribution."""

    @property
    def variables(self) -> tuple[str, ...]:
        return self.schema.names

    def states(self, name: str) -> tuple[str, ...]:
        """The labels of a discrete variable; empty for a continuous one."""
        return self.schema.named(name).labels

    @property
    def columns(self) -> Columns:
        """How each column of a table is read, by name."""
        return Columns(self.about.columns)

    @property
    def cases_seen(self) -> float:
        """The weight of the cases and the prior behind the numbers; 0 if they were not learned."""
        return self.about.cases_seen

    @property
    def training(self) -> Training | None:
        return self.about.training

    @cached_property
    def findings(self) -> FindingReader:
        return FindingReader(self.schema, self.about.columns)

    def query(
        self,
        targets: Names | None = None,
        given: Given = None,
        *,
        method: str = "exact",
        samples: int = 100_000,
        seed: int = 0,
        threads: int | None = None,
        memory_limit: float | None = None,
    ) -> Posterior:
        """Each target's distribution given the evidence; `method="sample"` estimates them."""
        evidence = self.findings.read(given)
        asked, indexes = self._targets(targets)
        with settings(threads, memory_limit):
            if method == "exact":
                marginals = self.engine.marginals(evidence, indexes)
            else:
                one_of(method, "method", ("exact", "sample"))
                marginals = self.engine.estimated_marginals(
                    evidence, indexes, whole_number(samples, "samples", 2), random_generator(seed)
                )
        if marginals.log_evidence == -inf:
            raise impossible(given)
        return Posterior(self.schema, asked, marginals)

    def joint(
        self,
        names: Names,
        given: Given = None,
        *,
        threads: int | None = None,
        memory_limit: float | None = None,
    ) -> Floats:
        """P(names | given), with one axis for each name."""
        targets = self.positions(names)
        for target in targets:
            if self.schema[target].is_continuous:
                raise InputError(f"{self.variables[target]!r} is continuous, so it has no axis.")
        cells = prod(self.schema[target].size for target in targets)
        check_limit(cells, MAX_TABLE_CELLS, "Cells in the joint table", "Ask for fewer variables.")
        with settings(threads, memory_limit):
            table, log_evidence = self.engine.joint(self.findings.read(given), targets)
        if log_evidence == -inf:
            raise impossible(given)
        return table

    def explain(
        self,
        given: Given = None,
        over: Names | None = None,
        *,
        threads: int | None = None,
        memory_limit: float | None = None,
    ) -> Explanation:
        """The most probable values of the unobserved variables, or of `over` alone."""
        return self.explanations(given, 1, over, threads=threads, memory_limit=memory_limit)[0]

    def explanations(
        self,
        given: Given = None,
        top: int = 5,
        over: Names | None = None,
        *,
        threads: int | None = None,
        memory_limit: float | None = None,
    ) -> list[Explanation]:
        """The `top` most probable explanations, best first; fewer if no more are possible."""
        evidence = self.findings.read(given)
        chosen = None if over is None else self.positions(over)
        with settings(threads, memory_limit):
            found = self.engine.explanations(evidence, chosen, whole_number(top, "top"))
        if not found:
            raise impossible(given)
        shown = self._is_open(evidence) if chosen is None else np.array(chosen, dtype=np.int64)
        log_evidence = partial(self._log_evidence, evidence, threads, memory_limit)
        return [
            Explanation(
                self.schema.values_of(one.codes, one.numbers, shown),
                one.log_joint,
                log_evidence,
                one.component,
            )
            for one in found
        ]

    def sample(
        self, n: int, given: Given = None, seed: int = 0, *, threads: int | None = None
    ) -> "pl.DataFrame":
        """`n` cases drawn exactly from the distribution given the evidence."""
        from beliefnet.data.frames import rows_to_frame

        count = whole_number(n, "n", least=0)
        way_out = "Draw several samples with different seeds."
        check_limit(count * len(self.schema), MAX_SAMPLE_CELLS, "Cells in the sample", way_out)
        try:
            with settings(threads):
                rows = self.engine.draw(self.findings.read(given), count, random_generator(seed))
        except ImpossibleEvidenceError:
            raise impossible(given) from None
        return rows_to_frame(rows, self.schema, self.about.columns)

    def log_likelihood(
        self, cases: Any, *, unknown: str = "error", threads: int | None = None
    ) -> Floats:
        """log P(row) for each row, with blanks summed out. An impossible row warns, and is -inf."""
        with settings(threads):
            chunks = self.records(cases, unknown).map(batches.chunk_log_likelihoods, self)
        result = np.concatenate(chunks)
        if message := batches.describe_impossible_rows(result):
            warn(message)
        return result

    def predict_proba(
        self, cases: Any, target: str, *, unknown: str = "error", threads: int | None = None
    ) -> Floats:
        """Rows x states: the target's distribution given each row's other cells."""
        if self.schema.named(target).is_continuous:
            raise InputError(f"{target!r} is continuous; `predict` gives its mean for each row.")
        return self._row_marginals(cases, target, unknown, threads)

    def predict(
        self, cases: Any, target: str, *, unknown: str = "error", threads: int | None = None
    ) -> np.ndarray[Any, Any]:
        """Each row's most probable state of the target, or its mean if it is continuous."""
        marginals = self._row_marginals(cases, target, unknown, threads)
        if self.schema.named(target).is_continuous:
            return marginals[:, 0]
        return np.array(self.states(target), dtype=object)[marginals.argmax(axis=1)]

    def complete(self, cases: Any, *, unknown: str = "error", threads: int | None = None) -> Any:
        """The table with each row's blanks and absent columns filled by its explanation."""
        with settings(threads):
            records = self.records(cases, unknown)
            return records.filled(records.map(batches.chunk_completions, self))

    def records(self, cases: Any, unknown: str = "error", ignore: Iterable[str] = ()) -> "Records":
        """A table coded as this model reads it."""
        from beliefnet.data.records import read_records

        return read_records(cases, self.schema, self.about.columns, unknown, tuple(ignore))

    def intervention(self, name: str, value: Any) -> Node:
        """The node without parents that `do` puts in a variable's place."""
        index = self.schema.index(name)
        if not self.schema[index].is_continuous:
            return Table(name, self.states(name), self.findings.weights(index, value))
        number = self.findings.number(index, value)
        if isnan(number):
            raise InputError(f"Setting {name!r} takes a number, not {value!r}.")
        return Gaussian(name, number, 0.0)

    def positions(self, names: Names) -> list[int]:
        """Where one name, or each of several different ones, is in the schema."""
        indexes = [self.schema.index(name) for name in _names(names)]
        if len(set(indexes)) < len(indexes):
            raise InputError(f"A variable is named twice in {names!r}.")
        return indexes

    def unobserved(self, evidence: Evidence) -> list[int]:
        """The positions of the variables that the evidence does not fix."""
        return self._is_open(evidence).nonzero()[0].tolist()

    def _repr_html_(self) -> str:
        from beliefnet.models.pictures.scenes import draw

        return str(draw(self))

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key not in _REBUILT}

    def _targets(self, targets: Names | None) -> tuple[Mapping[str, int], Indexes]:
        if targets is None:
            return self.schema.positions, np.arange(len(self.schema.names))
        asked = {name: self.schema.index(name) for name in _names(targets)}
        return asked, np.array([*asked.values()], dtype=np.int64)

    def _is_open(self, evidence: Evidence) -> Flags:
        return self.schema.merged(evidence.codes < 0, np.isnan(evidence.numbers))

    def _row_marginals(self, cases: Any, target: str, unknown: str, threads: int | None) -> Floats:
        index = self.schema.index(target)
        with settings(threads):
            records = self.records(cases, unknown, ignore=[target])
            return np.concatenate(records.map(batches.chunk_marginals, self, index))

    def _log_evidence(
        self, evidence: Evidence, threads: int | None, memory_limit: float | None
    ) -> float:
        with settings(threads, memory_limit):
            return self.engine.log_evidence(evidence)


_REBUILT = ("engine", "findings")


def checked_model(model: object, call: str) -> Model:
    if not isinstance(model, Model):
        raise InputError(f"`{call}` takes a network or a mixture, not a {type(model).__name__}.")
    return model


def _names(names: Names) -> list[str]:
    if isinstance(names, dict) and names:  # its keys would pass for names, and its values be lost
        raise InputError(f"Expected names of variables, not {names!r}. Pass evidence as `given`.")
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
