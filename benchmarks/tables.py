"""Real tables: predicting the class and filling blanks, beside scikit-learn.

Every learner runs with its defaults and sees the training rows alone. adult has its own test
file; diabetes130 and sachs hold out a fifth of their rows, with each patient on one side; the small
tables are cross-validated in five folds. The class of heart is whether there is any disease. sachs
has no class, so its figure is R² for the protein erk. scikit-learn gets the columns that beliefnet
keeps, which leaves out identifiers, with text as categories (the 254 most frequent of a column).
The defaults for a `target` were chosen on other splits of these tables, and on two more.

To fill blanks, a tenth of the test cells are masked. `complete` fills them from the network that
was learned with no target. `IterativeImputer` works on numbers and on the rank of each label, and
its answer is rounded to a label. Text is judged by accuracy. Numbers are judged by the mean
absolute error, as a share of the error of the column's median.
"""

import warnings

import numpy as np
import polars as pl

import beliefnet as bn
from benchmarks.real_tables import TASKS, masked

MASKED = 0.1
MOST_CATEGORIES = 254
MOST_IMPUTER_ROWS = 20_000
MOST_FILLED_ROWS = 5_000


def labels_of(column):
    """The most frequent labels, in their own order."""
    counts = column.drop_nulls().value_counts().rows()
    return sorted(
        label for label, _ in sorted(counts, key=lambda c: (-c[1], c[0]))[:MOST_CATEGORIES]
    )


def as_numbers(table, training):
    def column(name):
        if training[name].dtype != pl.String:
            return table[name].cast(pl.Float64)
        codes = {label: code for code, label in enumerate(labels_of(training[name]))}
        return table[name].replace_strict(codes, default=None, return_dtype=pl.Float64)

    return np.column_stack([column(name).to_numpy() for name in training.columns])


def merit(truth, predicted):
    """Accuracy, or R² for a measurement."""
    if truth.dtype.is_float():
        errors = truth.to_numpy() - np.asarray(predicted, dtype=float)
        return 1 - np.mean(errors**2) / truth.var(ddof=0)
    return np.mean([str(a) == str(b) for a, b in zip(truth, predicted, strict=True)])


def boosted(training, test, target):
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    features, truth = training.drop(target), training[target]
    kind = (
        HistGradientBoostingRegressor if truth.dtype.is_float() else HistGradientBoostingClassifier
    )
    model = kind(categorical_features=[t == pl.String for t in features.dtypes], random_state=0)
    model.fit(as_numbers(features, features), truth.to_numpy())
    return merit(test[target], model.predict(as_numbers(test, features)))


def predicted(net, test, target):
    with warnings.catch_warnings(action="ignore"):  # about labels that training never saw
        return merit(test[target], net.predict(test, target, unknown="blank"))


def imputed(training, gapped):
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401
    from sklearn.impute import IterativeImputer

    with warnings.catch_warnings(action="ignore"):  # about its ten rounds not converging
        imputer = IterativeImputer(random_state=0, keep_empty_features=True)
        imputer.fit(as_numbers(training[:MOST_IMPUTER_ROWS], training))
        numbers = imputer.transform(as_numbers(gapped, training))
    filled = {}
    for name, line in zip(training.columns, numbers.T, strict=True):
        if is_measured(training[name]):
            filled[name] = line
        elif training[name].dtype == pl.String:
            labels = np.array(labels_of(training[name]))
            filled[name] = labels[np.clip(np.rint(line), 0, len(labels) - 1).astype(int)]
        else:
            values = training[name].drop_nulls().unique().sort()
            gaps = np.abs(line[:, None] - values.cast(pl.Float64).to_numpy())
            filled[name] = values.gather(gaps.argmin(1))
    return pl.DataFrame(filled)


def is_measured(column):
    return column.dtype.is_numeric() and column.n_unique() > 10 and not column.name.endswith("_id")


def filling_merits(training, test, gapped, filled):
    """The accuracy of the masked labels, and the relative error of the masked numbers."""
    hits, errors = [], []
    for name in training.columns:
        asked = gapped[name].is_null() & test[name].is_not_null()
        truth, given = test[name].filter(asked), filled[name].filter(asked)
        if not is_measured(training[name]):
            hits += (truth == given.cast(truth.dtype)).to_list()
        elif usual := (truth - training[name].median()).abs().sum():
            errors.append((truth - given.cast(pl.Float64)).abs().sum() / usual)
    return np.mean(hits) if hits else np.nan, np.mean(errors) if errors else np.nan


def measured(training, test, target):
    plain, aimed = bn.learn(training), bn.learn(training, target=target)
    training, test = training.select(plain.variables), test.select(plain.variables)
    classes = [predicted(net, test, target) for net in (plain, aimed)]
    classes.append(boosted(training, test, target))
    test = test[:MOST_FILLED_ROWS]
    gapped = masked(test, MASKED)
    with warnings.catch_warnings(action="ignore"):
        fillings = plain.complete(gapped, unknown="blank"), imputed(training, gapped)
    ours, theirs = (filling_merits(training, test, gapped, filled) for filled in fillings)
    return [*classes, ours[0], theirs[0], ours[1], theirs[1]]


def run(page, full):
    classes, blanks = [], []
    for load in TASKS:
        target, splits = load()
        means = np.mean([measured(*split, target) for split in splits], axis=0)
        shown = ["" if np.isnan(mean) else f"{100 * mean:.1f}" for mean in means]
        classes.append([load.__name__, target, *shown[:3], f"{100 * (means[1] - means[2]):+.1f}"])
        blanks.append([load.__name__, *shown[3:]])
    header = ["Table", "Class", "No options", "With `target`", "HistGradientBoosting", "Difference"]
    page.table("Held-out accuracy of the class, %", header, classes)
    header = ["Table", "Accuracy", "IterativeImputer's", "Error of numbers", "IterativeImputer's"]
    page.table("Masked cells, %", header, blanks)
