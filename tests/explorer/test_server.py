from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

import beliefnet as bn
from tests.explorer.driving import exploring
from tests.oracle import marginal, random_network

NET = random_network(3, size=8, zeros=0)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    path = tmp_path_factory.mktemp("server") / "net.json"
    bn.save(NET, path)
    with (
        exploring(path) as address,
        httpx.Client(base_url=address, trust_env=False, timeout=120) as client,
    ):
        assert address.startswith("http://127.0.0.1:")
        yield client


def test_sixteen_clients_at_once_get_right_answers(client):
    def check(seed):
        for case in NET.sample(5, seed=seed).select("v1", "v4", "v7").to_dicts():
            answer = client.post("api/query", json={"given": case, "targets": ["v0"]}).json()
            truth = marginal(NET, ["v0"], case)
            assert list(answer["posterior"]["v0"].values()) == pytest.approx(truth / truth.sum())

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(check, range(16)))


def test_the_documented_calls(client):
    assert [one["name"] for one in client.get("api/model").json()["variables"]] == [*NET.variables]
    found = client.post("api/explanations", json={"top": 2}).json()["explanations"]
    assert [one["values"] for one in found] == [one.values for one in NET.explanations(top=2)]
    ranked = client.post("api/information", json={"target": "v0"}).json()["mutual_information"]
    assert dict(ranked) == pytest.approx(bn.mutual_information(NET, "v0"))
    assert client.post("api/node", json={"target": "v0"}).json()["header"] == [*NET.states("v0")]


@pytest.mark.parametrize(
    ("path", "request_parts", "status"),
    [
        ("api/query", {"json": {}, "headers": {"Host": "example.test"}}, 400),
        ("api/query", {"content": "{}", "headers": {"Content-Type": "text/plain"}}, 415),
        ("api/query", {"json": {"given": {"v0": "x" * 1_100_000}}}, 413),
        ("api/query", {"json": {"given": {"v0": "nonsense"}}}, 400),
        ("api/query", {"json": {"given": {"v0": []}}}, 422),
        ("api/query", {"json": [1]}, 400),
        ("api/explanations", {"json": {"top": 10**6}}, 400),
        ("api/information", {"json": {}}, 400),
        ("api/save", {"json": {}}, 404),
    ],
)
def test_bad_requests_are_refused(client, path, request_parts, status):
    assert client.post(path, **request_parts).status_code == status


@pytest.mark.parametrize("path", ["net.json", "server.py", "%2e%2e/server.py", "page/index.html"])
def test_nothing_else_is_served(client, path):
    assert client.get(path).status_code == 404
