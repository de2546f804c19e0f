from collections import Counter

import numpy as np
import polars as pl
import pytest

import beliefnet as bn
from beliefnet.data import condense, delimited, raw, sources
from beliefnet.data.frames import write_table
from tests.data.large import NETWORK, assert_same, table
from tests.data.reading import cells, read, weighted_rows

LITTLE = 100_000  # bytes of memory


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(sources, "PIECE_CELLS", 1)
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 20_000)
    monkeypatch.setattr(condense, "_FEWEST_ROWS", 100)
    monkeypatch.setattr(condense, "_PROBED_ROWS", 100)


@pytest.mark.parametrize("width", [3, 70])  # one word of key, and three
def test_equal_rows_become_one_weight(width):
    rng = np.random.default_rng(0)
    patterns = rng.choice(np.array(["a", "b", "c", None]), (40, width))
    patterns[20:, :-1] = patterns[:20, :-1]
    rows = patterns[rng.integers(0, 40, 1000)]
    cases = read({f"x{place}": column for place, column in enumerate(rows.T)})
    assert weighted_rows(cases) == Counter(map(tuple, rows))
    assert len(cases.resident) == len(set(map(tuple, rows)))


def test_equal_rows_meet_however_far_apart_they_are_on_disk(tmp_path):
    frame = table(6000, blanks=0.1)
    write_table(frame, tmp_path / "cases.parquet")
    with bn.settings(memory_limit=2 * LITTLE):
        cases = read(tmp_path / "cases.parquet")
    assert weighted_rows(cases) == Counter(frame.rows())
    assert cases.sum(len) == frame.n_unique()


@pytest.mark.parametrize("name", ["cases.csv", "cases.parquet"])
def test_a_file_on_disk_is_typed_and_coded_as_in_memory(tmp_path, monkeypatch, name):
    monkeypatch.setattr(raw, "_SAMPLE_ROWS", 2000)
    rng, length = np.random.default_rng(0), 5000
    late = np.arange(length) > 4000
    frame = table(length).with_columns(
        id=np.arange(length),
        heat=rng.normal(size=length),
        late=np.where(late, rng.normal(size=length), 0),  # few values in the first chunks only
        code=np.char.add("c", (np.arange(length) // 20).astype(str)),  # few in each, many in all
        weight=rng.integers(1, 4, length),
    )
    write_table(frame, tmp_path / name)
    with bn.settings(memory_limit=LITTLE):
        cases = read(tmp_path / name, weights="weight")
    whole = read(frame, weights="weight")
    assert cases.resident is None
    assert cases.columns == whole.columns
    assert cells(cases) == cells(whole)
    assert cases.total == frame["weight"].sum()
    np.testing.assert_array_equal(cases.sample(50, 3).numbers, whole.sample(50, 3).numbers)


def test_learning_and_prediction_from_disk(tmp_path):
    rng = np.random.default_rng(0)
    frame = table(4000).with_columns(heat=(pl.col("d") == "yes") + pl.Series(rng.normal(size=4000)))
    write_table(frame, path := tmp_path / "cases.csv")
    expected = bn.learn(frame)
    with bn.settings(memory_limit=LITTLE):
        found, scores = bn.learn(path), expected.log_likelihood(path)
    assert set(found.arcs) == set(expected.arcs)
    np.testing.assert_allclose(scores, expected.log_likelihood(frame))
    np.testing.assert_allclose(scores, found.log_likelihood(frame))


def test_em_and_completion_from_disk(tmp_path):
    frame = table(4000, blanks=0.1).filter(pl.col("a").is_not_null())
    write_table(frame, path := tmp_path / "cases.parquet")
    with bn.settings(memory_limit=LITTLE // 10):
        found, completed = bn.fit(NETWORK, path), NETWORK.complete(path)
    assert_same(found, bn.fit(NETWORK, frame))
    assert completed.equals(NETWORK.complete(frame))


def test_a_fault_in_a_late_chunk_is_named_by_its_row(tmp_path):
    frame = table(4000).with_columns(a=pl.Series(["no"] * 3500 + ["maybe"] + ["no"] * 499))
    write_table(frame, tmp_path / "cases.csv")
    with pytest.raises(bn.InputError, match="row 3501"):
        NETWORK.log_likelihood(tmp_path / "cases.csv")
