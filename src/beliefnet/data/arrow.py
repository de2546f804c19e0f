"""The buffers of a column, through the Arrow C stream interface: no copy, and no pyarrow."""

import ctypes
from ctypes import c_char_p, c_int, c_int64, c_void_p
from typing import Any

_Release = ctypes.PYFUNCTYPE(None, c_void_p)
_Fill = ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p)
_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Stream(ctypes.Structure):
    _fields_ = (("get_schema", _Fill), ("get_next", _Fill))


class _Owned(ctypes.Structure):
    def __del__(self) -> None:
        if release := self.release:
            release(ctypes.addressof(self))


class _Schema(_Owned):
    _fields_ = (
        ("format", c_char_p),
        ("name", c_void_p),
        ("metadata", c_void_p),
        ("flags", c_int64),
        ("n_children", c_int64),
        ("children", c_void_p),
        ("dictionary", c_void_p),
        ("release", _Release),
        ("private_data", c_void_p),
    )


_ARRAY_FIELDS = (
    ("length", c_int64),
    ("null_count", c_int64),
    ("offset", c_int64),
    ("n_buffers", c_int64),
    ("n_children", c_int64),
    ("buffers", c_void_p),
    ("children", c_void_p),
    ("dictionary", c_void_p),
    ("release", _Release),
    ("private_data", c_void_p),
)


class _Borrowed(ctypes.Structure):
    _fields_ = _ARRAY_FIELDS


class ArrowArray(_Owned):
    """One part of a column. Its buffers stay valid for as long as this object lives."""

    _fields_ = _ARRAY_FIELDS

    @property
    def categories(self) -> Any:
        return _Borrowed.from_address(self.dictionary)


class Exported:
    """A Polars series or an Arrow chunked array. Its type is known before any cell is touched."""

    def __init__(self, column: Any) -> None:
        self._capsule = column.__arrow_c_stream__()  # releases the stream when it is collected
        self._address = _capsule_pointer(self._capsule, b"arrow_array_stream")
        self._stream, schema = _Stream.from_address(self._address), _Schema()
        self._fill(self._stream.get_schema, schema)
        self.length = len(column)
        self.format: bytes = schema.format  # of the indexes, where the column has categories
        self.has_categories, self.is_ordered = bool(schema.dictionary), bool(schema.flags & 1)

    def parts(self) -> list[ArrowArray]:
        """Those that are not empty; they can be taken once."""
        arrays, remaining = [], self.length
        while remaining:
            self._fill(self._stream.get_next, array := ArrowArray())
            if array.length:
                arrays.append(array)
                remaining -= array.length
        return arrays

    def _fill(self, get: Any, structure: _Owned) -> None:
        if get(self._address, ctypes.addressof(structure)) or not structure.release:
            raise MemoryError("A column could not be exported to Arrow.")
