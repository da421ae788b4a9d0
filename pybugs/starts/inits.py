"""The user's starting values, checked and turned into values of the leaves."""

import numpy as np

from pybugs.algebra import Expr
from pybugs.errors import ModelError, warn
from pybugs.graph.dag import Variable
from pybugs.posterior.checks import range_shown, shown
from pybugs.posterior.parts import Array, Mask, Part, Role, aligned, by_lane, constant_limits, is_constant
from pybugs.posterior.target import Posterior, Unknown
from pybugs.read.syntax import Datum, Values


def _size(shape: tuple[int, ...]) -> str:
    return "is a single number" if not shape else f"has {' by '.join(map(str, shape))} values"


def _fitted(variable: Variable, datum: Datum) -> Array:
    """The values in the variable's shape. As in BUGS, a table may be padded beyond what the model defines."""
    values, shape = datum.values, variable.nodes.shape
    if values.squeeze().shape == variable.nodes.squeeze().shape:
        return values.reshape(shape)
    fitted = np.full(shape, np.nan)
    mismatch = f"{variable.name} {_size(values.shape)} in the inits, but {_size(shape)} in the model"
    if values.ndim != len(shape) or values.shape == shape[::-1]:
        raise ModelError(mismatch, datum.place, "Give one value for each element, with NA where none is wanted.")
    shared = tuple(slice(min(pair)) for pair in zip(shape, values.shape, strict=True))
    fitted[shared] = values[shared]
    if np.isnan(values).sum() + (~np.isnan(fitted)).sum() < values.size:
        warn(f"{mismatch}, so the rest are ignored", datum.place)
    return fitted


def _check_support(part: Part, values: Array, datum: Datum) -> None:
    floors, ceilings = part.limits()
    floors, ceilings = floors[:1], ceilings[:1]
    if part.plate.bounds == "T" and part.truncation:
        floors.append(aligned(part.truncation[0], values.ndim))
        ceilings.append(aligned(part.truncation[1], values.ndim))
    lo, hi = constant_limits(floors, ceilings, values.shape)
    outside = (values < lo) | (values > hi)
    fractional = (values > np.floor(values)) & part.distribution.discrete
    if (faulty := outside | fractional).any():
        at = tuple(np.argwhere(faulty)[0])
        rule = range_shown(lo[at], hi[at]) if outside[at] else "a whole number"
        raise ModelError(
            f"the starting value of {part.plate.variable.element(int(part.positions[at]))} is {shown(values[at])}, "
            f"but under its {part.distribution.name} distribution (line {part.plate.statement.place.line}) "
            f"it must be {rule}",
            datum.place or part.plate.statement.place,
            "Change the value, or leave it out and one will be found.",
        )


def _free(unknown: Unknown, values: Array, datum: Datum) -> tuple[Array, Mask]:
    """The leaves' values, and which of them the user meant to give."""
    coordinates = unknown.coordinates
    values = np.where(np.isnan(values), coordinates.value.known(), values)
    free = coordinates.free(Expr(values)).known()
    if coordinates.form in ("discrete", "vector"):
        return free, ~np.isnan(free)
    complete = by_lane(np.isnan(values)).sum(1) == 0
    if coordinates.form == "precision" and (faulty := complete & ~np.isfinite(free).all(1)).any():
        raise ModelError(
            f"the starting value of {unknown.part.name(int(faulty.argmax()))} is not a positive definite matrix",
            datum.place,
            "Start from a diagonal matrix, or leave it out and one will be found.",
        )
    return free, np.broadcast_to(complete[:, None], free.shape)


def read_inits(posterior: Posterior, inits: Values) -> tuple[Array, Mask]:
    """Values in the order of the leaves, NaN where none can be used, and a mask of those that the user gave."""
    graph, arrays = posterior.graph, {}
    for name, datum in inits.items():
        if (variable := posterior.dag.variables.get(name)) is None:
            warn(f"the inits give a value for {name}, which is not in the model", datum.place)
            continue
        arrays[name] = values = _fitted(variable, datum).flatten()
        nodes = variable.nodes.reshape(-1)
        takes_one = variable.stochastic.reshape(-1) & ~is_constant(graph, nodes)
        if (needless := ~np.isnan(values) & ~takes_one & (nodes >= 0)).any():
            at = int(needless.argmax())
            kind = "is computed from other nodes" if variable.logical.reshape(-1)[at] else "is data"
            warn(f"{variable.element(at)} {kind}, so its starting value is ignored", datum.place)
        values[~takes_one] = np.nan
    for part, settled in zip(posterior.stated, posterior.parts, strict=True):
        if part.role not in (Role.OBSERVED, Role.ABSORBED) and (name := part.plate.variable.name) in arrays:
            own = arrays[name][part.positions]
            _check_support(part, own, inits[name])
            if part.role == Role.DETERMINED and (wrong := np.abs(own - settled.value.known()) > 0).any():
                warn(f"the data rule out the starting value of {part.name(int(wrong.argmax()))}", inits[name].place)
    starts, given = [np.empty(0)], [np.empty(0, bool)]
    for unknown in posterior.unknowns:
        shape = unknown.coordinates.leaves.shape
        free, meant = np.full(shape, np.nan), np.zeros(shape, bool)
        if unknown.name in arrays:
            free, meant = _free(unknown, arrays[unknown.name][unknown.part.positions], inits[unknown.name])
        starts.append(np.where(meant & np.isfinite(free), free, np.nan).reshape(-1))
        given.append(meant.reshape(-1))
    return np.concatenate(starts), np.concatenate(given)
