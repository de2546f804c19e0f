"""Recognising the tables of libraries that need not be installed."""

import sys


def is_instance(value: object, module: str, *classes: str) -> bool:
    """`isinstance` without importing the library."""
    library = sys.modules.get(module)
    return library is not None and isinstance(value, tuple(getattr(library, c) for c in classes))
