"""One joint assignment of the variables that were not observed."""

from collections.abc import Callable
from functools import cached_property
from math import exp
from typing import Any

from beliefnet.core.text import Report, aligned


class Explanation(Report):
    """`log_joint` is log P(values, given). `component` is a mixture's, and otherwise `None`."""

    def __init__(
        self,
        values: dict[str, Any],
        log_joint: float,
        log_evidence: Callable[[], float],
        component: int | None = None,
    ) -> None:
        self.values = values
        self.log_joint = float(log_joint)
        self.component = component
        self._log_evidence = log_evidence

    @cached_property
    def probability(self) -> float:
        """P(values | given). It needs a second pass, so it is computed on first use."""
        return exp(min(self.log_joint - self._log_evidence(), 0.0))

    def to_dict(self) -> dict[str, Any]:
        """Plain data, as the command line prints it with `--json`."""
        values = {
            name: value.tolist() if hasattr(value, "tolist") else value
            for name, value in self.values.items()
        }
        result = {"values": values, "log_joint": self.log_joint, "probability": self.probability}
        return result if self.component is None else result | {"component": self.component}

    def __str__(self) -> str:
        component = "" if self.component is None else f", component {self.component}"
        heading = f"probability {self.probability:.4g} (log joint {self.log_joint:.6g}{component})"
        lines = [
            (name, f"{value:.6g}" if isinstance(value, float) else value)
            for name, value in self.values.items()
        ]
        return f"{heading}\n{aligned(lines, '  ')}"
