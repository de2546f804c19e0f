import os

import dask
import dask.dataframe as dd
import numpy as np
import pytest
from distributed import Client, LocalCluster, get_worker

import beliefnet as bn
from beliefnet.data import delimited
from beliefnet.data.cluster import connected
from beliefnet.data.frames import write_table
from tests.data.large import NETWORK, assert_same, table
from tests.data.reading import read


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        dask.config.set(
            {"distributed.scheduler.http.routes": [], "distributed.worker.http.routes": []}
        ),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            **options,
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def partitioned(frame):
    return dd.from_pandas(frame.to_pandas(), npartitions=4)


def test_with_no_client_partitions_are_read_in_turn():
    frame = table(3000)
    assert_same(bn.learn(partitioned(frame)), bn.learn(frame))


def test_a_cluster_learns_fits_and_predicts_as_one_machine(client):
    frame, with_blanks = table(3000), table(3000, blanks=0.1)
    assert read(partitioned(frame)).resident is None
    assert_same(bn.learn(partitioned(frame)), bn.learn(frame))
    assert_same(bn.fit(NETWORK, partitioned(with_blanks)), bn.fit(NETWORK, with_blanks))
    np.testing.assert_allclose(
        NETWORK.predict_proba(partitioned(with_blanks), "c"),
        NETWORK.predict_proba(with_blanks, "c"),
    )
    completed = NETWORK.complete(partitioned(with_blanks)).compute()
    assert completed.to_dict("list") == NETWORK.complete(with_blanks).to_dict(as_series=False)


@pytest.mark.parametrize("name", ["cases.csv", "cases.csv.gz", "cases.parquet"])
def test_files_are_read_by_the_workers(client, tmp_path, monkeypatch, name):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 10_000)
    write_table(frame := table(3000), tmp_path / name)
    with connected(client.scheduler.address):
        assert read(tmp_path / name).resident is None
        assert_same(bn.fit(NETWORK, tmp_path / name), bn.fit(NETWORK, frame))


def test_an_error_on_a_worker_is_the_same_error(client):
    with pytest.raises(bn.InputError, match=r"Row \d+, column 'a'.*finite number"):
        bn.learn(partitioned(table(100)), continuous="a")


def where_and_what(cases, item, factor):
    return get_worker().address, cases.resident.weights.sum() * item * factor


def test_jobs_run_on_workers_with_all_rows(client):
    places, results = zip(
        *read(partitioned(table(100))).spread(where_and_what, [1, 2, 3], 2), strict=True
    )
    assert results == (200, 400, 600)
    cases = read(partitioned(table(100)))
    assert (cases.run_jobs(pow, [2, 3], 2), cases.workers) == ([4, 9], 2)
    assert set(places) <= set(client.scheduler_info()["workers"])


def dying_once(rows, flag):
    try:
        flag.touch(exist_ok=False)
    except FileExistsError:
        return rows
    os._exit(1)


def test_a_worker_that_dies_midway_changes_nothing(client, tmp_path):
    frame, before = table(3000), set(client.scheduler_info()["workers"])
    cases = read(partitioned(frame))
    assert cases.total == 3000
    assert_same(bn.learn(cases.derive(dying_once, tmp_path / "died")), bn.learn(frame))
    assert before - set(client.scheduler_info()["workers"])
