"""Checks of the simple arguments that many public calls share."""

from collections.abc import Collection

import numpy as np

from beliefnet.core.errors import InputError, unknown_name


def whole_number(value: object, what: str, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{what} must be a whole number of {least} or more, not {value!r}.")
    return int(value)


def one_of(value: object, what: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise unknown_name(what, value, choices)
    return value


def random_generator(seed: object) -> np.random.Generator:
    return np.random.default_rng(whole_number(seed, "seed", least=0))
