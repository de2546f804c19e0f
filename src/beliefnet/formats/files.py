"""Loading and saving models, in the format that a file's extension names."""

import os
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

from beliefnet.core.errors import InputError, unknown_name
from beliefnet.core.files import FilePath, extension, read_bytes, writing
from beliefnet.core.limits import check_limit
from beliefnet.core.memory import collector_paused
from beliefnet.data.text import read_text
from beliefnet.formats.limits import MAX_FILE_BYTES, MAX_JSON_BYTES
from beliefnet.formats.lines import naming_file

# Each module is imported when first needed. It has `read`, and `write`, which yields lines.
_MODULES = {
    ".json": "json_models",
    ".txt": "text_network",
    ".bif": "bif",
    ".xml": "xmlbif",
    ".xmlbif": "xmlbif",
    ".bifxml": "xmlbif",
    ".xdsl": "xdsl",
    ".net": "hugin",
    ".hugin": "hugin",
    ".dne": "netica",
    ".dnet": "netica",
    ".dsc": "dsc",
    ".uai": "uai",
    ".dot": "dot",
    ".gv": "dot",
}
_SELF_DECODING = ("json_models", "xmlbif", "xdsl")  # their specifications settle the encoding


def load(path: FilePath) -> Any:
    """The model in a file, which may be gzipped."""
    name = format_of(path)
    if name == "dot":
        raise InputError(f"{path}: DOT holds no probabilities, so it is written but not read.")
    content = (
        read_bytes(path, _size_limit(name))
        if name in _SELF_DECODING
        else read_text(path, MAX_FILE_BYTES)
    )
    with naming_file(path), collector_paused():
        return _module(name).read(content)


def save(model: Any, path: FilePath) -> None:
    """Write the whole model, or leave `path` as it was and say what the format cannot hold."""
    name = format_of(path)
    size, limit = 0, _size_limit(name)
    with writing(path) as file, naming_file(path), collector_paused():
        try:
            for line in _module(name).write(model):
                data = line.encode() if isinstance(line, str) else line
                if (size := size + len(data) + 1) > limit:  # it would not load
                    check_limit(size, limit, "Bytes in the file (or more)")
                file.write(data)
                file.write(b"\n")
        except UnicodeEncodeError as error:
            raise InputError(f"{error.object[error.start]!r} in a name is no character.") from None


def load_evidence(path: FilePath, model: Any) -> dict[str, str]:
    """The findings in a UAI evidence file, which numbers `model`'s variables and states."""
    text = read_text(path, MAX_FILE_BYTES)
    with naming_file(path):
        return _module("uai").read_evidence(text, model.schema)


def format_of(path: FilePath) -> str:
    """The format that the extension names. Call it to refuse a bad path before long work."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected the path of a model file, not a {type(path).__name__}.")
    if (suffix := extension(path)) not in _MODULES:
        raise unknown_name("extension", suffix, _MODULES, f"of the model file {path}")
    return _MODULES[suffix]


@cache
def _module(name: str) -> ModuleType:
    return import_module(f"beliefnet.formats.{name}")


def _size_limit(name: str) -> int:
    return MAX_JSON_BYTES if name == "json_models" else MAX_FILE_BYTES
