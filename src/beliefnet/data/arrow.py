"""The buffers of a text column, through the Arrow C stream interface: no copy, and no pyarrow."""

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


class ArrowArray(ctypes.Structure):
    """One part of a column. Its buffers stay valid for as long as this object lives."""

    _fields_ = (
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

    def __del__(self) -> None:
        if release := self.release:
            release(ctypes.addressof(self))


def arrays_of(column: Any) -> list[ArrowArray]:
    """The non-empty parts of a Polars series or an Arrow chunked array."""
    capsule = column.__arrow_c_stream__()  # releases the stream when it is collected
    address = _capsule_pointer(capsule, b"arrow_array_stream")
    get_next = _Stream.from_address(address).get_next
    arrays, remaining = [], len(column)
    while remaining:
        array = ArrowArray()
        if get_next(address, ctypes.addressof(array)) or not array.release:
            raise MemoryError("A column could not be exported to Arrow.")
        if array.length:
            arrays.append(array)
            remaining -= array.length
    return arrays
