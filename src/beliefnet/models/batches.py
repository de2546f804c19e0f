"""A model's answers for one chunk of rows. These run wherever the chunk lives."""

from typing import TYPE_CHECKING

import numpy as np

from beliefnet.core.errors import ImpossibleEvidenceError, listing
from beliefnet.core.rows import Rows
from beliefnet.core.types import Floats

if TYPE_CHECKING:
    from beliefnet.models.model import Model


def chunk_log_likelihoods(rows: Rows, model: "Model") -> Floats:
    return model.engine.row_log_likelihoods(rows)


def chunk_marginals(rows: Rows, model: "Model", target: int) -> Floats:
    # Some engines can skip the parts of a row that say nothing of the target.
    predict = getattr(model.engine, "row_predictions", model.engine.row_marginals)
    marginals, log_likelihoods = predict(rows, target)
    refuse_impossible_rows(log_likelihoods, rows.start)
    return marginals


def chunk_completions(rows: Rows, model: "Model") -> Rows:
    completed, log_joints = model.engine.row_explanations(rows)
    refuse_impossible_rows(log_joints, rows.start)
    return completed


def refuse_impossible_rows(log_likelihoods: Floats, start: int = 0) -> None:
    if message := describe_impossible_rows(log_likelihoods, start):
        raise ImpossibleEvidenceError(message)


def describe_impossible_rows(log_likelihoods: Floats, start: int = 0) -> str | None:
    positions = np.flatnonzero(np.isneginf(log_likelihoods)) + start
    if not len(positions):
        return None
    if len(positions) == 1:
        subject = f"Row {positions[0] + 1} of the cases (index {positions[0]}) is"
    else:
        subject = f"Rows {listing((positions + 1).tolist())} of the cases, counting from 1, are"
    return f"{subject} impossible in this model."
