import time

import pytest

from beliefnet.learn.em.loop import Stopping, run_em


def expect(x):
    return x, -(x**2)


def slowly(x, statistics):
    return 0.98 * statistics


def beyond(earlier, later, share):
    return later + share * (later - earlier)


def test_momentum_gets_there_sooner_and_never_lowers_the_objective():
    objectives = []

    def maximize(x, statistics):
        objectives.append(-(x**2))
        return slowly(x, statistics)

    plain = run_em(1.0, expect, slowly, Stopping(1e-9))
    quick = run_em(1.0, expect, maximize, Stopping(1e-9), beyond)
    assert plain.converged and quick.converged
    assert quick.iterations < plain.iterations / 3
    assert quick.objective > -1e-7
    assert objectives == sorted(objectives)


def test_the_cap_and_the_deadline_are_not_convergence():
    capped = run_em(1.0, expect, slowly, Stopping(1e-9, iterations=3))
    assert (capped.model, capped.converged) == (pytest.approx(0.98**3), False)
    late = run_em(1.0, expect, slowly, Stopping(1e-9, deadline=time.monotonic() - 1))
    assert (late.model, late.stopped_early, late.converged) == (1.0, True, False)


def test_ctrl_c_returns_the_last_whole_step():
    def interrupted(x):
        if x < 0.95:
            raise KeyboardInterrupt
        return expect(x)

    run = run_em(1.0, interrupted, slowly, Stopping(1e-9))
    assert (run.model, run.iterations, run.stopped_early) == (pytest.approx(0.98**2), 2, True)


def test_an_unknown_objective_gets_a_fixed_number_of_steps():
    run = run_em(1.0, lambda x: (x, float("nan")), slowly, Stopping(1e-9), beyond)
    assert (run.iterations, run.converged, run.training().objective) == (20, False, None)
