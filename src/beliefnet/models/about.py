"""What a model knows about itself beside its numbers. Plain fields, stored in model files."""

from dataclasses import dataclass, field

from beliefnet.data.column import Column


@dataclass(frozen=True)
class Annotation:
    """What an editor shows for a variable or a whole model."""

    title: str = ""
    notes: str = ""
    position: tuple[float, float] | None = None  # of a node's centre, y growing downward


@dataclass(frozen=True)
class Training:
    """How a model was learned. The last three fields describe EM, where it ran."""

    search: str | None = None
    score: str | None = None
    ess: float | None = None
    stopped_early: bool = False  # by the time limit or Ctrl-C
    iterations: int = 0
    objective: float | None = None
    converged: bool = True


@dataclass(frozen=True)
class About:
    columns: tuple[Column, ...] = ()  # how tables are read, ignored columns too
    cases_seen: float = 0.0  # the weight of the cases and of the prior behind the numbers
    training: Training | None = None
    annotation: Annotation = Annotation()
    annotations: dict[str, Annotation] = field(default_factory=dict)  # by variable
