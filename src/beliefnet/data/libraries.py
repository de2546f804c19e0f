"""Recognising the tables of libraries that need not be installed."""

import sys


def is_instance(value: object, module: str, *classes: str) -> bool:
    """`isinstance` without importing the library."""
    library = sys.modules.get(module)
    if library is not None:
        for name in classes:
            if isinstance(value, getattr(library, name)):
                return True
    return False
