"""Variables, their state labels, and schemas that number them."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from beliefnet.core.errors import InputError, unknown_name
from beliefnet.core.limits import MAX_STATES, MAX_VARIABLES, check_limit
from beliefnet.core.types import Codes, Flags, Floats, Indexes

_FLOATS = (float, np.floating)


def label(value: object) -> str:
    """The text of a state: `2`, `2.0` and `"2"` are all "2"."""
    if type(value) is str:
        return value
    if isinstance(value, _FLOATS) and value.is_integer() and -1e16 < value < 1e16:
        return str(int(value))
    return str(value)


def loose_label(text: str) -> str:
    """What is left of a label when spaces, letter case and a trailing ".0" do not matter."""
    folded = normalize("NFC", " ".join(text.split())).casefold()  # NFKC would make 10² into 102
    whole, point, fraction = folded.partition(".")
    is_whole_number = point and whole.lstrip("+-").isdigit() and not fraction.strip("0")
    return whole if is_whole_number else folded


@dataclass(frozen=True, init=False)
class Variable:
    """A name with its states, or with `None` when it is continuous."""

    name: str
    states: tuple[str, ...] | None = None

    def __init__(self, name: str, states: tuple[str, ...] | None = None) -> None:
        if not isinstance(name, str) or not name:
            raise InputError(f"A variable's name must be text, not {name!r}.")
        fields = self.__dict__  # several times as fast as a frozen class's own way
        fields["name"], fields["states"] = name, states
        if states is None:
            return
        size = len(states)
        if not size:
            raise InputError(f"{name!r} has no states.")
        if size > MAX_STATES:
            check_limit(size, MAX_STATES, f"States of {name!r}")
        if len(set(states)) < size:
            repeated = Counter(states).most_common(1)[0][0]
            raise InputError(f"{name!r} lists the state {repeated!r} twice.")
        fields["labels"], fields["size"] = states, size  # nearly every caller asks for them

    @classmethod
    def discrete(cls, name: str, states: Iterable[object]) -> "Variable":
        if isinstance(states, str) or not isinstance(states, Iterable):
            raise InputError(f"The states of {name!r} must be a list of labels, not {states!r}.")
        return cls(name, tuple(map(label, states)))

    @property
    def is_continuous(self) -> bool:
        return self.states is None

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """The states; empty for a continuous variable."""
        return self.states or ()

    @cached_property
    def size(self) -> int:
        """The number of states; 0 for a continuous variable."""
        return len(self.labels)

    @cached_property
    def codes(self) -> dict[str, int]:
        """The position of each label."""
        return {state: code for code, state in enumerate(self.labels)}

    @cached_property
    def _loose_codes(self) -> dict[str, int | None]:
        found: dict[str, int | None] = {}
        for state, code in self.codes.items():
            key = loose_label(state)
            found[key] = None if key in found else code  # None: two states are that close
        return found

    def find(self, value: object) -> int | None:
        """The code of the state that `value` names exactly, else loosely and unambiguously."""
        text = label(value)
        code = self.codes.get(text)
        return code if code is not None else self._loose_codes.get(loose_label(text))

    def code(self, value: object) -> int:
        if type(value) is str and value in self.codes:
            return self.codes[value]
        code = self.find(value)
        if code is None:
            raise unknown_name("state", label(value), self.labels, f"of {self.name!r}")
        return code


class Schema:
    """Variables in a fixed order. Below the public interface, a variable is its position here.

    Rows keep discrete and continuous values in separate arrays: `slots[i]` is the line of variable
    `i` in the array of its kind. With no continuous variables, `slots[i] == i`.
    """

    def __init__(self, variables: Iterable[Variable]) -> None:
        self.variables = tuple(variables)
        check_limit(len(self.variables), MAX_VARIABLES, "Variables")
        self.names = tuple([variable.name for variable in self.variables])
        self.positions = {name: index for index, name in enumerate(self.names)}
        if len(self.positions) < len(self.names):
            raise InputError(f"{Counter(self.names).most_common(1)[0][0]!r} is defined twice.")

    @cached_property
    def sizes(self) -> Indexes:
        return np.array([variable.size for variable in self.variables], dtype=np.int64)

    @cached_property
    def discrete(self) -> Indexes:
        return self.sizes.nonzero()[0]

    @cached_property
    def continuous(self) -> Indexes:
        return (self.sizes == 0).nonzero()[0]

    @cached_property
    def slots(self) -> Indexes:
        slots = np.arange(len(self.names))
        if len(self.continuous):
            slots[self.discrete] = np.arange(len(self.discrete))
            slots[self.continuous] = np.arange(len(self.continuous))
        return slots

    @cached_property
    def state_starts(self) -> Indexes:
        starts = np.zeros(len(self.names) + 1, dtype=np.int64)
        self.sizes.cumsum(out=starts[1:])
        return starts

    def index(self, name: str) -> int:
        if not isinstance(name, str) or name not in self.positions:
            raise unknown_name("variable", name, self.names)
        return self.positions[name]

    def named(self, name: str) -> Variable:
        try:
            return self.variables[self.positions[name]]
        except (KeyError, TypeError):
            raise unknown_name("variable", name, self.names) from None

    def typed(self, name: str) -> Variable:
        """The variable that a person means: spaces and letter case count only to break a tie."""
        close = [other for other in self.names if loose_label(other) == loose_label(name)]
        return self.named(close[0] if len(close) == 1 else name)

    def state_span(self, index: int) -> slice:
        """Where a variable's states are when all variables' states lie end to end."""
        return slice(self.state_starts[index], self.state_starts[index + 1])

    def merged(self, discrete: NDArray[Any], continuous: NDArray[Any]) -> NDArray[Any]:
        """One entry for each variable, from an entry for each slot of either kind."""
        if not len(continuous):
            return discrete
        entries = np.empty(len(self), dtype=discrete.dtype)
        entries[self.discrete], entries[self.continuous] = discrete, continuous
        return entries

    def values_of(self, codes: Codes, numbers: Floats, shown: Indexes | Flags) -> dict[str, Any]:
        """The `shown` variables of one coded case, which are not blank, as labels and numbers."""
        names, labels, starts = self._texts
        values = self.merged(labels[starts + codes], numbers)
        return dict(zip(names[shown].tolist(), values[shown].tolist(), strict=True))

    @cached_property
    def _texts(self) -> tuple[NDArray[Any], NDArray[Any], Indexes]:
        labels = [state for variable in self.variables for state in variable.labels]
        starts = self.state_starts[self.discrete]
        return np.array(self.names, dtype=object), np.array(labels, dtype=object), starts

    def slots_of(self, names: Iterable[str]) -> Indexes:
        return self.slots[[self.positions[name] for name in names]]

    def __getitem__(self, index: int) -> Variable:
        return self.variables[index]

    def __iter__(self) -> Iterator[Variable]:
        return iter(self.variables)

    def __len__(self) -> int:
        return len(self.variables)

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Schema) and self.variables == other.variables)

    def __hash__(self) -> int:
        return hash(self.variables)
