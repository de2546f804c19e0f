"""What sets each component of a mixture apart from the others."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from beliefnet.core.checks import random_generator, whole_number
from beliefnet.core.errors import LimitError
from beliefnet.core.rows import Evidence
from beliefnet.core.settings import settings
from beliefnet.core.text import Report, aligned
from beliefnet.core.types import Floats
from beliefnet.core.variable import Schema, Variable
from beliefnet.models.belief import moments_of, squared_hellinger

if TYPE_CHECKING:
    from beliefnet.models.mixture import Mixture
    from beliefnet.models.network import Network

_EXACT_MEMORY = 20_000_000  # bytes; a harder network is sampled
_SAMPLES = 10_000
_FLOOR = 1e-12


@dataclass(frozen=True)
class Trait:
    """A state's probability, or a mean where `state` is `None`, in a cluster and in the rest."""

    variable: str
    state: str | None
    inside: float
    outside: float
    distance: float  # squared Hellinger distance between the variable's two distributions


@dataclass(frozen=True)
class Cluster:
    weight: float
    traits: tuple[Trait, ...]


@dataclass(frozen=True, repr=False)
class ClusterSummary(Report):
    clusters: tuple[Cluster, ...]

    @classmethod
    def of(cls, mixture: "Mixture", top: int, seed: int) -> "ClusterSummary":
        top, rng = whole_number(top, "top"), random_generator(seed)
        parts = mixture.parts
        profiles = [_profile(part.network, mixture.schema, rng) for part in parts]
        by_variable = [np.array(lines) for lines in zip(*profiles, strict=True)]
        clusters = []
        for index, weight in enumerate(mixture.weights.tolist()):
            inside = np.array([part.weight * (part.component == index) for part in parts])
            outside = np.array([part.weight * (part.component != index) for part in parts])
            traits = []
            if inside.any() and outside.any():
                sides = inside / inside.sum(), outside / outside.sum()
                traits = [
                    _trait(*one, *sides) for one in zip(mixture.schema, by_variable, strict=True)
                ]
            traits.sort(key=lambda trait: -trait.distance)
            clusters.append(Cluster(weight, tuple(t for t in traits[:top] if t.distance > _FLOOR)))
        return cls(tuple(clusters))

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        blocks = []
        for index, cluster in enumerate(self.clusters):
            blocks.append(f"component {index}: {cluster.weight:.1%} of cases")
            lines = [
                (t.variable, "mean", f"{t.inside:.4g}", f"elsewhere {t.outside:.4g}")
                if t.state is None
                else (t.variable, t.state, f"{t.inside:.1%}", f"elsewhere {t.outside:.1%}")
                for t in cluster.traits
            ]
            blocks += [aligned(lines, "  ")] if lines else []
        return "\n".join(blocks)


def _profile(network: "Network", schema: Schema, rng: np.random.Generator) -> list[Floats]:
    """Each variable's probabilities, or its mean and variance."""
    own = network.schema
    targets = np.array([own.positions[name] for name in schema.names])
    try:
        with settings(memory_limit=_EXACT_MEMORY):
            found = network.engine.marginals(Evidence.none(own), targets)
    except LimitError:
        found = network.engine.estimated_marginals(Evidence.none(own), targets, _SAMPLES, rng)
    return [
        np.array(moments_of(*found.normals[target]))
        if own[target].is_continuous
        else found.probabilities[own.state_span(target)]
        for target in targets.tolist()
    ]


def _trait(variable: Variable, lines: Floats, inside: Floats, outside: Floats) -> Trait:
    if variable.is_continuous:
        one, other = (
            moments_of(weights, lines[:, 0], lines[:, 1]) for weights in (inside, outside)
        )
        return Trait(variable.name, None, one[0], other[0], squared_hellinger(one, other))
    here, there = inside @ lines, outside @ lines
    state = int((here - there).argmax())
    distance = float(1 - np.sqrt(here * there).sum())
    shown = float(here[state]), float(there[state])
    return Trait(variable.name, variable.labels[state], *shown, distance)
