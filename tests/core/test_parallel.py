import pytest

from beliefnet.core.parallel import parallel_map
from beliefnet.core.settings import memory_bytes, settings


@pytest.mark.parametrize("threads", [1, 3])
def test_results_keep_their_order_and_workers_see_the_settings(threads):
    def nested(item):
        return sum(parallel_map(abs, range(-item, 0))), memory_bytes.get()

    with settings(threads, memory_limit=123):
        assert parallel_map(nested, range(50)) == [(n * (n + 1) // 2, 123) for n in range(50)]


def test_the_earliest_failure_is_raised():
    with settings(3), pytest.raises(ValueError, match="'x'"):
        parallel_map(int, ["1", "x", "y", "z"])
