"""Running a primitive's kernel on arrays of known numbers, with no graph and no tape."""

import math
import struct

import numpy as np
from numpy.typing import NDArray

from pybugs.native.jit import Kernel, Memory, Result, Vector, address_of

Array = NDArray[np.float64]


class _Packing:
    """Arrays end to end, as a kernel's memory."""

    def __init__(self) -> None:
        self.pieces: list[Array] = []
        self.size = 0

    def add(self, array: Array) -> int:
        self.pieces.append(array.reshape(-1))
        self.size += array.size
        return self.size - array.size

    def add_vectors(self, vectors: Array) -> Array:
        """The offset of each vector along the last axis. Its length is stored just before it."""
        *shape, length = vectors.shape
        first = self.add(np.concatenate([np.full((*shape, 1), float(length)), vectors], axis=-1))
        return first + 1 + (length + 1.0) * np.arange(math.prod(shape)).reshape(shape)


def applied(kernel: Kernel, arguments: list[Array], shape: tuple[int, ...], size: int) -> Array:
    """The results, broadcast to at least `shape`. A kernel that fills vectors adds a last axis of `size`."""
    if Memory in kernel.kinds:
        raise TypeError(f"{kernel.function.__name__} draws random numbers, so it needs a graph")
    packing, fills = _Packing(), Result in kernel.kinds
    kinds = [kind for kind in kernel.kinds if kind is not Result]
    operands = [packing.add_vectors(x) if kind is Vector else x for kind, x in zip(kinds, arguments, strict=True)]
    shape = np.broadcast_shapes(shape, *(operand.shape for operand in operands))
    count, filled = math.prod(shape), packing.size
    columns = np.empty((1 + len(operands), *shape))
    columns[0] = packing.add_vectors(np.zeros((*shape, size))) if fills else 0.0
    for k, operand in enumerate(operands, 1):
        columns[k] = operand
    out = packing.add(columns)
    memory = np.concatenate(packing.pieces) if out else columns.reshape(-1)
    words = [count, *(out + count * k for k in range(len(columns)))]
    kernel.entry(address_of(memory), struct.pack(f"{len(words)}q", *words))
    if fills:
        return memory[filled:out].reshape(*shape, size + 1)[..., 1:].copy()
    return memory[out : out + count].reshape(shape).copy()
