"""Reading a whole file within a size limit, and writing one whole or not at all."""

import gzip
import os
import shutil
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias, cast

from beliefnet.core.errors import InputError, LimitError

FilePath: TypeAlias = str | os.PathLike[str]


def is_gzipped(path: FilePath) -> bool:
    return Path(path).suffix.lower() == ".gz"


def extension(path: FilePath) -> str:
    """The lower-case extension before any ".gz"."""
    return (Path(path).with_suffix("") if is_gzipped(path) else Path(path)).suffix.lower()


@contextmanager
def reading(path: FilePath) -> Iterator[BinaryIO]:
    """The file's bytes, unpacked if it is gzipped."""
    try:
        with (gzip.open if is_gzipped(path) else open)(path, "rb") as file:
            yield cast(BinaryIO, file)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {_reason(error)}.") from None


def read_bytes(path: FilePath, limit: int) -> bytes:
    pieces: list[bytes] = []
    size = 0
    with reading(path) as file:
        while piece := file.read(1 << 24):
            size += len(piece)
            if size > limit:
                raise LimitError(f"{path} holds more than the limit of {limit:,} bytes.")
            pieces.append(piece)
    return b"".join(pieces)


def check_writable(path: FilePath) -> None:
    """Call it before long work. A read-only file is refused, though its folder could replace it."""
    target = Path(os.path.realpath(path))
    if not os.path.isdir(target.parent):
        raise InputError(f"Cannot write {path}: there is no folder {Path(path).parent}.")
    if os.path.exists(target) and not target.is_file():
        raise InputError(f"Cannot write {path}: it is not a regular file.")
    for place in target.parent, target:
        if os.path.exists(place) and not os.access(place, os.W_OK):
            raise InputError(f"Cannot write {path}: {place} is read-only.")


@contextmanager
def writing(path: FilePath) -> Iterator[BinaryIO]:
    """A file, gzipped if so named, that replaces `path` only once the block ends well."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".beliefnet-{uuid.uuid4().hex}.part")
    check_writable(path)
    try:
        with open(draft, "wb") as file:
            if is_gzipped(path):
                with gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
                    yield cast(BinaryIO, packed)
            else:
                yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {_reason(error)}.") from None
    finally:
        if draft.exists():
            draft.unlink()


def write_text(path: FilePath, text: str) -> None:
    with writing(path) as file:
        file.write(text.encode())


def _reason(error: Exception) -> str:
    return str(getattr(error, "strerror", None) or error)
