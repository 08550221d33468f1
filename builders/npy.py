"""Read a `.npy` file that may hold a pickle, without running anything that the pickle names."""

import io
import pickle
from typing import Any

import numpy as np
from numpy.lib import format as npy

from shards.support.errors import InputError

_NDARRAY = object()
"""This replaces the class, which would turn any bytes into object pointers if it were called."""


def _empty_array(subtype: object, shape: object, dtype: object) -> np.ndarray:
    """Return the empty array that numpy's pickles start from, and then give its state."""
    return np.empty(0)


def _latin1(text: str, encoding: str) -> bytes:
    """Rebuild bytes as Python 3 writes them in protocol 2. No other codec is loaded."""
    if encoding != "latin1":
        raise pickle.UnpicklingError(f"it asks for the codec {encoding!r}")
    return text.encode("latin-1")


_ALLOWED: dict[str, Any] = {
    "numpy.ndarray": _NDARRAY,
    "numpy.dtype": np.dtype,
    "_codecs.encode": _latin1,
    **{f"numpy.{core}.multiarray._reconstruct": _empty_array for core in ("core", "_core")},
    **{f"numpy.{core}.multiarray.scalar": np.int8().__reduce__()[0] for core in ("core", "_core")},
}


class _ArraysOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (allowed := _ALLOWED.get(f"{module}.{name}")) is None:
            raise pickle.UnpicklingError(f"it names {module}.{name}, which was not run")
        return allowed


def load_npy(data: bytes, origin: object) -> Any:
    """Return the array's content as plain Python values. Python 2 strings are read as Latin-1."""
    file = io.BytesIO(data)
    try:
        old = npy.read_magic(file) == (1, 0)
        *_, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)
        if dtype.hasobject:
            return _ArraysOnly(file, encoding="latin1").load().tolist()
        return np.load(io.BytesIO(data), allow_pickle=False).tolist()
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise InputError(
            f"{origin} is damaged, or holds more than plain data: {error}. Get a clean copy."
        ) from None
