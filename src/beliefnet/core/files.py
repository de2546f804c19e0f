"""Reading a whole file within a size limit, and writing one whole or not at all."""

import gzip
import os
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, TypeAlias, cast

from beliefnet.core.errors import InputError, LimitError

FilePath: TypeAlias = str | os.PathLike[str]


def is_gzipped(path: FilePath) -> bool:
    return os.fspath(path)[-3:].lower() == ".gz"


def extension(path: FilePath) -> str:
    """The lower-case extension before any ".gz"."""
    return os.path.splitext(os.fspath(path).lower().removesuffix(".gz"))[1]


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
        step = min(os.fstat(file.fileno()).st_size + (1 << 14), 1 << 24)
        while piece := file.read(step):
            size += len(piece)
            if size > limit:
                raise LimitError(f"{path} holds more than the limit of {limit:,} bytes.")
            pieces.append(piece)
    return b"".join(pieces)


def check_writable(path: FilePath) -> None:
    """Call it before long work. A read-only file is refused, though its folder could replace it."""
    _destination(path)


@contextmanager
def writing(path: FilePath) -> Iterator[BinaryIO]:
    """A file, gzipped if so named, that replaces `path` only once the block ends well."""
    folder, target, mode = _destination(path)
    draft = os.path.join(folder, f".beliefnet-{os.urandom(16).hex()}.part")
    try:
        with open(draft, "wb", 1 << 16) as file:
            if mode is not None:
                os.chmod(draft, stat.S_IMODE(mode))
            if is_gzipped(path):
                with gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
                    yield cast(BinaryIO, packed)
            else:
                yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except BaseException as error:
        with suppress(OSError):
            os.unlink(draft)
        if isinstance(error, OSError):
            raise InputError(f"Cannot write {path}: {_reason(error)}.") from None
        raise


def write_text(path: FilePath, text: str) -> None:
    with writing(path) as file:
        file.write(text.encode())


def _destination(path: FilePath) -> tuple[str, str, int | None]:
    """The folder, the file behind any link, and that file's mode if it exists."""
    target = os.path.realpath(path) if os.path.islink(path) else os.fspath(path)
    folder = os.path.dirname(target) or os.curdir
    try:
        mode = os.stat(target).st_mode
    except (OSError, ValueError):
        mode = None
    if mode is None and not os.path.isdir(folder):
        raise InputError(f"Cannot write {path}: there is no folder {folder}.")
    if not target or (mode is not None and not stat.S_ISREG(mode)):
        raise InputError(f"Cannot write {path}: it is not a regular file.")
    for place in (folder,) if mode is None else (folder, target):
        if not os.access(place, os.W_OK):
            raise InputError(f"Cannot write {path}: {os.path.realpath(place)} is read-only.")
    return folder, target, mode


def _reason(error: Exception) -> str:
    return str(getattr(error, "strerror", None) or error)
