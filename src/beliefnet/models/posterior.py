"""The answer to a query."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from beliefnet.core.engine import Marginals
from beliefnet.core.errors import unknown_name
from beliefnet.core.text import Report, aligned, probability_text
from beliefnet.core.variable import Schema
from beliefnet.models.belief import ContinuousBelief, DiscreteBelief

if TYPE_CHECKING:
    import polars as pl

_BAR_WIDTH = 20


class Posterior(Report, Mapping[str, Any]):
    """`p[name]` is a `DiscreteBelief` (`p[name][state]`) or a `ContinuousBelief` (`.mean`)."""

    def __init__(self, schema: Schema, targets: Mapping[str, int], marginals: Marginals) -> None:
        self._schema = schema
        self._targets = targets
        self._marginals = marginals
        self.log_evidence = float(marginals.log_evidence)

    @property
    def is_exact(self) -> bool:
        return self._marginals.standard_errors is None

    def __getitem__(self, name: str) -> Any:
        if name not in self._targets:
            raise unknown_name("target", name, self._targets, "of this query")
        index, marginals = self._targets[name], self._marginals
        variable = self._schema[index]
        if variable.is_continuous:
            error = (marginals.mean_errors or {}).get(index, 0.0)
            return ContinuousBelief(marginals.normals[index], error)
        own = self._schema.state_span(index)
        errors = None if marginals.standard_errors is None else marginals.standard_errors[own]
        return DiscreteBelief(variable, marginals.probabilities[own].copy(), errors)

    def __contains__(self, name: object) -> bool:
        return name in self._targets

    def __iter__(self) -> Iterator[str]:
        return iter(self._targets)

    def __len__(self) -> int:
        return len(self._targets)

    def to_dict(self) -> dict[str, Any]:
        """Plain data, as the command line prints it with `--json`."""
        variables, starts = self._schema.variables, self._schema.state_starts.tolist()
        numbers, beliefs = self._marginals.probabilities.tolist(), {}
        for name, index in self._targets.items():
            own = numbers[starts[index] : starts[index + 1]]
            labels = variables[index].labels
            beliefs[name] = dict(zip(labels, own, strict=False)) if own else self[name].to_dict()
        result: dict[str, Any] = {"posterior": beliefs, "log_evidence": self.log_evidence}
        if not self.is_exact:
            result["standard_errors"] = {name: _errors(belief) for name, belief in self.items()}
        return result

    def to_frame(self) -> "pl.DataFrame":
        """A row for each state; a continuous variable has one row, with `mean` and `sd`."""
        import polars as pl

        records: list[dict[str, Any]] = []
        for name, belief in self.items():
            if isinstance(belief, ContinuousBelief):
                parts = {"mean": belief.to_dict()}
            else:
                parts = {state: {"state": state, "probability": p} for state, p in belief.items()}
            errors = {} if self.is_exact else _errors(belief)
            for key, part in parts.items():
                error = {"standard_error": errors[key]} if errors else {}
                records.append({"variable": name, **part, **error})
        return pl.DataFrame(records, infer_schema_length=None)

    def __str__(self) -> str:
        lines: list[tuple[str, str, str, str]] = []
        for name, belief in self.items():
            errors = {} if self.is_exact else _errors(belief)
            margins = {key: f" ± {error:.2g}" for key, error in errors.items()}
            if isinstance(belief, ContinuousBelief):
                lines.append((name, "mean", f"{belief.mean:.6g}{margins.get('mean', '')}", ""))
                lines.append(("", "sd", f"{belief.sd:.6g}", ""))
                continue
            for position, (state, p) in enumerate(belief.items()):
                number = probability_text(p) + margins.get(state, "")
                lines.append(("" if position else name, state, number, "#" * round(p * _BAR_WIDTH)))
        return f"{aligned(lines)}\nlog P(evidence) = {round(self.log_evidence, 12) + 0.0:.6g}"


def _errors(belief: DiscreteBelief | ContinuousBelief) -> dict[str, float]:
    if isinstance(belief, ContinuousBelief):
        return {"mean": belief.standard_error}
    return belief.standard_errors
