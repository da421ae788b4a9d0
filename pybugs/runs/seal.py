"""Telling whether a chain's stored memory is as this user's own pybugs wrote it.

Kernels take offsets, lengths and counts from that memory unchecked, and no inspection of it could vouch for every
move. So it is sealed with a key that stays in the user's account, as Jupyter does for the output of a notebook.
"""

import hmac
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

KEY_BYTES = 32
_NEW_KEY = os.urandom(KEY_BYTES)


def key_path() -> Path:
    import platformdirs

    return platformdirs.user_state_path("pybugs") / "checkpoint.key"


def _key() -> bytes:
    """Read each time, so that jobs which each made a first key come to agree. It may last only for this process."""
    try:
        path = key_path()
        if path.exists() and len(key := path.read_bytes()) == KEY_BYTES:
            return key
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:  # which only its owner can read
            file.write(_NEW_KEY)
        os.replace(file.name, path)
    except (OSError, RuntimeError):
        pass
    return _NEW_KEY


def seal_of(arrays: Mapping[str, NDArray[Any]]) -> bytes:
    seal = hmac.new(_key(), digestmod="sha256")
    for name, array in sorted(arrays.items()):
        seal.update(ascii((name, array.dtype.str, array.shape)).encode())
        seal.update(np.ascontiguousarray(array).data)
    return seal.digest()
