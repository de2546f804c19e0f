"""scikit-learn estimators. They take arrays, and frames with text and blanks."""

from typing import Any, Self

import narwhals as nw
import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    DensityMixin,
    OneToOneFeatureMixin,
    TransformerMixin,
)
from sklearn.utils import assert_all_finite, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

import beliefnet as bn
from beliefnet.core.types import Floats
from beliefnet.core.variable import label
from beliefnet.data.frames import numbers_in, read_frame

_UNSEEN = "ignore"  # a grid search must not stop at a label that one fold lacks


class _NetworkEstimator(BaseEstimator):  # type: ignore[misc]
    """The parameters are those of `bn.learn`, where `structure_score` is `score`.

    `components` other than 1 learns a mixture, and `options` holds any more options.
    After `fit`, `model_` is the network or mixture.
    """

    def __init__(
        self,
        prior: Any = None,
        ess: float | None = None,
        rules: Any = None,
        search: str = "auto",
        structure_score: str = "auto",
        local: str | None = None,
        max_parents: int | None = None,
        missing: str = "model",
        bins: Any = None,
        components: int | str = 1,
        seed: int = 0,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.prior = prior
        self.ess = ess
        self.rules = rules
        self.search = search
        self.structure_score = structure_score
        self.local = local
        self.max_parents = max_parents
        self.missing = missing
        self.bins = bins
        self.components = components
        self.seed = seed
        self.options = options

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _table(self, X: Any, reset: bool = False) -> Any:
        """`X` as a frame, or as a dict of columns, with the names that `fit` saw."""
        if not reset:
            check_is_fitted(self)
        is_frame = nw.dependencies.is_into_dataframe(X)
        if is_frame:
            validate_data(self, X, reset=reset, skip_check_array=True)
            names = list(nw.from_native(X).columns)
            if hasattr(self, "feature_names_in_") and all(isinstance(n, str) for n in names):
                return X
        else:
            X = validate_data(self, X, reset=reset, dtype=None, ensure_all_finite=False)
        own = getattr(self, "feature_names_in_", [f"x{i}" for i in range(self.n_features_in_)])
        return dict(zip(own, np.asarray(X).T, strict=True))

    def _learn(self, table: Any, **more: Any) -> Any:
        options = self.get_params(deep=False)
        options["score"] = options.pop("structure_score")
        options = options | (options["options"] or {}) | more
        del options["options"]
        if options["components"] != 1:
            return bn.learn_mixture(table, **options)
        del options["components"]
        return bn.learn(table, **options)


class NetworkClassifier(ClassifierMixin, _NetworkEstimator):  # type: ignore[misc]
    """Predicts `y` from any of the columns. Rules and priors know it by its own name, or "y"."""

    def fit(self, X: Any, y: Any) -> Self:
        table = read_frame(self._table(X, reset=True))
        if y is None:
            raise ValueError("This estimator requires y to be passed, but the target y is None.")
        self.target_ = str(getattr(y, "name", None) or "y")
        while self.target_ in table.columns:
            self.target_ += "_"
        classes = column_or_1d(y, warn=True)
        assert_all_finite(classes, input_name="y")
        check_consistent_length(table, classes)
        check_classification_targets(classes)
        self.classes_, codes = np.unique(classes, return_inverse=True)
        labels = np.array([label(one) for one in self.classes_])
        states = (self.options or {}).get("states", {}) | {self.target_: labels.tolist()}
        cases = {**table.to_dict(), self.target_: labels[codes]}
        self.model_ = self._learn(cases, target=self.target_, states=states)
        return self

    def predict_proba(self, X: Any) -> Floats:
        table = self._table(X)
        every = self.model_.predict_proba(table, self.target_, unknown=_UNSEEN)
        variable = self.model_.schema.named(self.target_)
        own = every[:, [variable.code(one) for one in self.classes_]]  # a prior may have more
        return own / own.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> Any:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


class NetworkImputer(OneToOneFeatureMixin, TransformerMixin, _NetworkEstimator):  # type: ignore[misc]
    """Fills each row's blanks with their most probable values. A frame stays a frame."""

    def fit(self, X: Any, y: Any = None) -> Self:
        self.model_ = self._learn(self._table(X, reset=True))
        return self

    def transform(self, X: Any) -> Any:
        table = self._table(X)
        filled = self.model_.complete(table, unknown=_UNSEEN)
        if not isinstance(table, dict):
            return nw.from_native(filled).select(list(self.feature_names_in_)).to_native()
        if all(column.dtype.kind in "fiu" for column in table.values()):
            return np.column_stack([numbers_in(filled[name]) for name in table])
        return np.column_stack([filled[name].to_numpy().astype(object) for name in table])


class NetworkDensity(DensityMixin, _NetworkEstimator):  # type: ignore[misc]
    """The log-likelihood of rows: low values mark unusual ones."""

    def fit(self, X: Any, y: Any = None) -> Self:
        self.model_ = self._learn(self._table(X, reset=True))
        return self

    def score_samples(self, X: Any) -> Floats:
        table = self._table(X)
        return self.model_.log_likelihood(table, unknown=_UNSEEN)

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log-likelihood of a row."""
        return float(self.score_samples(X).mean())

    def sample(self, n_samples: int = 1) -> Any:
        check_is_fitted(self)
        return self.model_.sample(n_samples, seed=self.seed)
