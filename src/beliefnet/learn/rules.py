"""The expert's rules about arcs, and what they forbid and require among a table's variables."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from beliefnet.core.checks import whole_number
from beliefnet.core.errors import InputError, unknown_name
from beliefnet.core.files import FilePath
from beliefnet.core.graph import reachable, topological_order
from beliefnet.core.types import Flags

ANY = "*"
Names = str | Iterable[str]


class Rule(NamedTuple):
    """Every arc from one of `parents` to one of `children` is required, or else forbidden."""

    requires: bool
    parents: tuple[str, ...]
    children: tuple[str, ...]
    text: str  # how a message names it


class Constraints(NamedTuple):
    """Parents x children. The diagonal and the reverse of a required arc are forbidden."""

    forbidden: Flags
    required: Flags


@dataclass(frozen=True, init=False)
class Rules:
    """Arcs that no result may hold, and arcs that every result must.

    Each side of a `(parent, child)` pair is a name, a list of names, or "*" for any variable.
    No arc leads from a later one of the `tiers` to an earlier one. `root` is a parent of every
    other variable.
    """

    arcs: tuple[Rule, ...]
    root: str | None
    max_parents: int | None

    def __init__(
        self,
        forbid: Iterable[tuple[Names, Names]] = (),
        require: Iterable[tuple[Names, Names]] = (),
        tiers: Iterable[Names] = (),
        root: str | None = None,
        max_parents: int | None = None,
    ) -> None:
        groups = [_names(tier, "tiers") for tier in _items(tiers, "tiers")]
        arcs = [*_pairs(forbid, "forbid"), *_pairs(require, "require")]
        arcs += tier_rules(groups, repr("tiers " + " < ".join(map(", ".join, groups))))
        if root is not None:
            arcs.append(Rule(True, _names([root], "root"), (ANY,), repr(f"root {root}")))
        self._fill(arcs, root, max_parents)

    @classmethod
    def of(
        cls, arcs: Iterable[Rule], root: str | None = None, max_parents: int | None = None
    ) -> "Rules":
        rules = cls()
        rules._fill(arcs, root, max_parents)
        return rules

    @classmethod
    def read(cls, source: FilePath | Any) -> "Rules":
        """From a rules file, or a table of 0 and 1 with names on both edges."""
        from beliefnet.learn.rules_reader import read_rules

        return read_rules(source)

    def matrix(self, names: Iterable[str]) -> NDArray[np.int64]:
        """1 where the arc from the row's variable to the column's is forbidden."""
        forbidden = self.constraints(list(names)).forbidden.astype(np.int64)
        np.fill_diagonal(forbidden, 0)
        return forbidden

    def constraints(
        self,
        names: Sequence[str],
        expert_arcs: Iterable[tuple[str, str]] = (),
        left_out: Collection[str] = (),
    ) -> Constraints:
        """The rules over `names`, checked against each other and against the expert's arcs.

        A rule may forbid arcs of a column that is `left_out`, but cannot require them.
        """
        positions = {name: index for index, name in enumerate(names)}
        for rule in self.arcs:
            for name in sorted({*rule.parents, *rule.children}.difference(positions, [ANY])):
                if name not in left_out:
                    raise unknown_name("variable", name, names, f"in the rule {rule.text}")
                if rule.requires:
                    raise InputError(f"The rule {rule.text} needs {name!r}, which is left out.")
        forbidden, required = self.marked(names)
        self._check(required, forbidden, names)
        stated = required.copy()
        for parent, child in expert_arcs:
            stated[positions[parent], positions[child]] = True
        if (stated != required).any():
            self._check(stated, forbidden, names)
        return Constraints(forbidden | required.T, required)

    def marked(self, names: Sequence[str]) -> Constraints:
        """What the rules say of `names`, unchecked; other names in them are passed over."""
        positions = {name: index for index, name in enumerate(names)}
        forbidden = np.eye(len(names), dtype=np.bool_)
        required = np.zeros_like(forbidden)
        for rule in self.arcs:
            ends = np.ix_(_places(rule.parents, positions), _places(rule.children, positions))
            (required if rule.requires else forbidden)[ends] = True
        np.fill_diagonal(required, False)
        return Constraints(forbidden, required)

    def covering(self, parent: str, child: str, requires: bool) -> Rule | None:
        """The first rule that requires, or forbids, this arc."""
        for rule in self.arcs:
            ends = zip((parent, child), (rule.parents, rule.children), strict=True)
            if rule.requires == requires and all(n in side or ANY in side for n, side in ends):
                return rule
        return None

    def _fill(self, arcs: Iterable[Rule], root: str | None, max_parents: int | None) -> None:
        if max_parents is not None:
            max_parents = whole_number(max_parents, "max_parents", least=0)
        self.__dict__.update(arcs=tuple(arcs), root=root, max_parents=max_parents)

    def _check(self, arcs: Flags, forbidden: Flags, names: Sequence[str]) -> None:
        for parent, child in np.argwhere(arcs & forbidden)[:1]:
            rule = self.covering(names[parent], names[child], requires=False)
            assert rule is not None
            raise InputError(
                f"The rule {rule.text} forbids {self._describe(names[parent], names[child])}."
            )
        if not arcs.any():
            return
        parents = [np.flatnonzero(column).tolist() for column in arcs.T]
        for child, own in zip(names, parents, strict=True):
            if self.max_parents is not None and len(own) > self.max_parents:
                causes = "; ".join(self._describe(names[parent], child) for parent in own)
                raise InputError(
                    f"The rule 'max_parents {self.max_parents}' contradicts the parents of "
                    f"{child!r}: {causes}."
                )
        try:
            topological_order(parents, names)
        except InputError as error:
            looped = (
                self.covering(names[parent], names[child], requires=True)
                for child, own in enumerate(parents)
                for parent in own
                if child in reachable(parents, [parent])
            )
            culprits = " and ".join(dict.fromkeys(rule.text for rule in looped if rule))
            raise InputError(f"{error} The cause is the rule {culprits}.") from None

    def _describe(self, parent: str, child: str) -> str:
        rule = self.covering(parent, child, requires=True)
        source = f"the rule {rule.text} requires" if rule else "is in the expert's network"
        return f"{parent} -> {child}, which {source}"


def tier_rules(tiers: Sequence[tuple[str, ...]], text: str) -> Iterator[Rule]:
    earlier: tuple[str, ...] = ()
    for tier in tiers:
        if ANY in tier:
            raise InputError(f"The rule {text} cannot use '*'. Write, say, 'forbid * -> age'.")
        if repeated := [name for name in tier if name in earlier]:
            raise InputError(f"The rule {text} puts {repeated[0]!r} in two tiers.")
        yield Rule(False, tier, earlier, text)
        earlier += tier


def _places(side: tuple[str, ...], positions: dict[str, int]) -> NDArray[np.int64]:
    if ANY in side:
        return np.arange(len(positions))
    return np.array([positions[name] for name in side if name in positions], dtype=np.int64)


def _items(values: Any, what: str) -> list[Any]:
    if values is None:
        return []
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InputError(f"{what} must be a list, not {values!r}.")
    return list(values)


def _names(names: Any, what: str) -> tuple[str, ...]:
    listed = [names] if isinstance(names, str) else _items(names, f"Each entry of {what}")
    for name in listed:
        if not isinstance(name, str):
            raise InputError(f"{what} takes names of variables, not {name!r}.")
    return tuple(map(str, listed))


def _pairs(pairs: Any, verb: str) -> Iterator[Rule]:
    for pair in _items(pairs, verb):
        if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
            raise InputError(f"{verb} takes a list of (parent, child) pairs; found {pair!r}.")
        parents, children = (_names(side, verb) for side in pair)
        text = f"{verb} {', '.join(parents)} -> {', '.join(children)}"
        yield arc_rule(verb == "require", parents, children, repr(text))


def arc_rule(
    requires: bool, parents: tuple[str, ...], children: tuple[str, ...], text: str
) -> Rule:
    if requires and (loops := sorted(set(parents) & set(children))):
        raise InputError(f"The rule {text} makes {loops[0]!r} its own parent, which is a cycle.")
    return Rule(requires, parents, children, text)
