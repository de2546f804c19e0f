"""Loading and saving models, in the format that a file's extension names."""

from importlib import import_module
from typing import Any

from beliefnet.core.errors import unknown_name
from beliefnet.core.files import FilePath, extension, read_bytes
from beliefnet.formats.limits import MAX_FILE_BYTES
from beliefnet.formats.lines import naming_file

_MODULES = {".bif": "bif"}


def load(path: FilePath) -> Any:
    """The model in a file, which may be gzipped."""
    suffix = extension(path)
    if suffix not in _MODULES:
        raise unknown_name("extension", suffix, _MODULES, f"of {path}")
    text = read_bytes(path, MAX_FILE_BYTES).decode()
    with naming_file(path):
        return import_module(f"beliefnet.formats.{_MODULES[suffix]}").read(text)
