"""Letting a public function take the path of a model file wherever it takes a model."""

import os
from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import Any

_MODEL_ARGUMENTS = {"after", "before", "model", "prior"}


def accepting_paths(function: Callable[..., Any]) -> Callable[..., Any]:
    names = list(signature(function).parameters)

    @wraps(function)
    def public(*arguments: Any, **options: Any) -> Any:
        return function(
            *map(_loaded, names, arguments),
            *arguments[len(names) :],
            **{name: _loaded(name, value) for name, value in options.items()},
        )

    public.__module__ = "beliefnet"  # where pickle finds it
    return public


def _loaded(name: str, value: Any) -> Any:
    if name in _MODEL_ARGUMENTS and isinstance(value, str | os.PathLike):
        from beliefnet.formats.files import load

        return load(value)
    return value
