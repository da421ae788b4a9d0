"""The posterior of a sketch by likelihood weighting: draw from the prior, and weigh by the data.

Nothing here imports pybugs. Expressions are evaluated as they are written, on all particles at once.
"""

import ast
import itertools
import operator

import numpy as np
from scipy import special

from .laws import LAWS, determinant
from .sketch import tree
from .truncation import log_mass_between, redrawn_between


def _times(a, b):
    """Zero times anything is zero, as in BUGS."""
    product = a * b
    return np.where((a == 0) | (b == 0), 0.0, product) if np.isnan(product).any() else product


OPERATORS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: _times, ast.Div: np.divide}
FUNCTIONS = {
    "abs": np.abs,
    "equals": lambda a, b: np.where(np.isnan(a - b), np.nan, a == b),
    "exp": np.exp,
    "ilogit": special.expit,
    "inprod": lambda a, b: _times(a, b).sum(0),
    "log": np.log,
    "logdet": lambda m: np.log(determinant(m)),
    "logit": special.logit,
    "max": np.maximum,
    "mean": lambda x: x.mean(0),
    "min": np.minimum,
    "phi": special.ndtr,
    "pow": np.power,
    "prod": lambda x: x.prod(0),
    "rank": lambda x, k: (x <= x[int(k) - 1]).sum(0),
    "ranked": lambda x, k: np.sort(x, 0)[int(k) - 1],
    "round": lambda x: np.floor(x + 0.5),
    "sd": lambda x: x.std(0, ddof=1),
    "sqrt": np.sqrt,
    "step": lambda x: np.heaviside(x, 1.0),
    "sum": lambda x: x.sum(0),
    "trunc": np.trunc,
}
TINY = 1e-250
COMPARISONS = ("equals", "max", "min", "step")  # the language does not say what these make of an undefined value


class Particles:
    """`values` are keyed by a name and its subscripts. `log_weights` are those above the cut and those below it."""

    def __init__(self, sketch, count, rng):
        self.count, self.rng = count, rng
        self.data = {name: np.asarray(value, float) for name, value in sketch.data.items()}
        self.values, self.definitions, self.below_cut = {}, {}, set()
        self.log_weights, self.cut = np.zeros((2, count)), None
        self._sees_cut = self.compares_undefined = False
        for statement in sketch.statements:
            for counters in statement.counters():
                for key in self._targets(statement, counters):
                    self.definitions[key] = statement, counters
        self.remainders = self._remainders()
        with np.errstate(all="ignore"):
            for key in self.definitions:
                self.element(key)

    def _ranges(self, subscript, counters):
        items = subscript.elts if isinstance(subscript, ast.Tuple) else [subscript]
        return [
            range(item.lower.value, item.upper.value + 1)
            if isinstance(item, ast.Slice)
            else self.evaluate(item, counters)
            for item in items
        ]

    def _targets(self, statement, counters):
        if not statement.subscripts:
            return [(statement.name,)]
        ranges = [r if isinstance(r, range) else [int(r)] for r in self._ranges(tree(statement.target).slice, counters)]
        return [(statement.name, *index) for index in itertools.product(*ranges)]

    def _remainders(self):
        """Where an observed sum ends in a continuous scalar, that is what the other terms leave of the total."""
        found = {}
        for key, (statement, counters) in self.definitions.items():
            if statement.distribution == "dsum" and not np.isnan(total := self._datum(key)):
                *others, last = statement.arguments
                law = LAWS.get(self.definitions[last,][0].distribution) if (last,) in self.definitions else None
                if law and not law.whole:
                    found[last,] = f"{total} - ({' + '.join(others)})", counters
        return found

    def _datum(self, key):
        return self.data[key[0]][tuple(k - 1 for k in key[1:])] if key[0] in self.data else np.float64("nan")

    def element(self, key):
        if key not in self.definitions:
            return self._datum(key)
        if key not in self.values:
            outer, self._sees_cut = self._sees_cut, False
            statement, counters = self.definitions[key]
            keys = self._targets(statement, counters)
            if statement.distribution:
                value = self._stochastic(statement, counters, keys)
            else:
                value = self.evaluate(tree(statement.right), counters)
            self.values.update(zip(keys, value.reshape(len(keys), -1) if len(keys) > 1 else [value], strict=True))
            self.below_cut.update(keys if self._sees_cut else ())
            self._sees_cut = outer
        self._sees_cut |= key in self.below_cut
        return self.values[key]

    def _subscripted(self, name, ranges, index=()):
        if not ranges:
            return self.element((name, *index))
        first, *rest = ranges
        if isinstance(first, range):
            parts = [np.atleast_1d(self._subscripted(name, rest, (*index, k))) for k in first]
            return np.stack(np.broadcast_arrays(*parts))
        if np.ndim(first) == 0:
            return self._subscripted(name, rest, (*index, int(first)))
        result = np.nan
        for k in range(int(np.nanmin(first)), int(np.nanmax(first)) + 1):
            result = np.where(first == k, self._subscripted(name, rest, (*index, k)), result)
        return result

    def evaluate(self, node, counters):
        match node:
            case ast.Constant(number):
                return np.float64(number)
            case ast.Name(name):
                return np.float64(counters[name]) if name in counters else self.element((name,))
            case ast.Subscript(ast.Name(name), subscript):
                return self._subscripted(name, self._ranges(subscript, counters))
            case ast.UnaryOp(ast.USub(), operand):
                return -self.evaluate(operand, counters)
            case ast.BinOp(left, op, right):
                return OPERATORS[type(op)](self.evaluate(left, counters), self.evaluate(right, counters))
            case ast.Call(ast.Name("cut"), [argument]):
                assert self.cut is None, "the oracle takes one cut"
                self.cut, self._sees_cut = self.evaluate(argument, counters), True
                return self.cut
            case ast.Call(ast.Name(name), arguments):
                value = FUNCTIONS[name](*(self.evaluate(argument, counters) for argument in arguments))
                self.compares_undefined |= name in COMPARISONS and bool(np.isnan(value).any())
                return value
        raise ValueError(ast.unparse(node))

    def _weigh(self, log_weight):
        self.log_weights[int(self._sees_cut)] += np.where(log_weight < np.inf, log_weight, -np.inf)

    def _stochastic(self, statement, counters, keys):
        law = LAWS[statement.distribution]
        arguments = [self.evaluate(argument, counters) for argument in tree(statement.right).args]
        if statement.distribution == "dnorm" and np.isinf(arguments[1]).mean() > 0.01:
            raise FloatingPointError("an sd of 0 has no density")
        self.compares_undefined |= statement.distribution == "dinterval" and bool(np.isnan(arguments[0]).any())
        lower, upper = (
            self.evaluate(tree(text), counters) if text else default
            for text, default in ((statement.lower, -np.inf), (statement.upper, np.inf))
        )
        valid = law.valid(*arguments)
        log_mass = log_mass_between(law, lower, upper, arguments) if statement.bound == "T" else 0.0
        x = np.array([[self._datum(key)] for key in keys]) if len(keys) > 1 else self._datum(keys[0])
        if keys[0] in self.remainders:
            text, own_counters = self.remainders[keys[0]]
            x = self.evaluate(tree(text), own_counters)
        if keys[0] in self.remainders or not np.isnan(x).any():
            self._weigh(np.where(valid, law.log_density(x, *arguments) - log_mass, -np.inf))
        else:
            x = self._draw(law, arguments, valid)
            if statement.bound == "T":
                return np.where(log_mass > -np.inf, redrawn_between(law, self.rng, x, lower, upper, arguments), np.nan)
        if statement.bound:
            self._weigh(np.log(1.0 * ((x >= lower) & (x <= upper)).reshape(len(keys), -1).all(0)))
        return x

    def _draw(self, law, arguments, valid):
        """NaN where the arguments are invalid, which rules the particle out if there are data below."""
        if np.all(valid):
            return np.asarray(law.draw(self.rng, self.count, *arguments), float)
        if not np.any(valid):
            raise FloatingPointError("no particle has valid arguments")
        safe = np.where(valid, np.arange(self.count), np.argmax(valid))
        arguments = [a[..., safe] if np.shape(a)[-1:] == (self.count,) else a for a in arguments]
        return np.where(valid, law.draw(self.rng, self.count, *arguments), np.nan)

    def _strata(self):
        """Each particle's weight above the cut, and its narrow stratum of the cut's values."""
        above = np.exp(self.log_weights[0] - self.log_weights[0].max())
        edges = np.quantile(self.cut[above > 0], np.linspace(0, 1, int(np.sqrt(self.count) / 2)), method="lower")
        return above, np.searchsorted(edges, self.cut) + np.searchsorted(edges, self.cut, "right")

    def weights(self):
        """Scaled to at most 1. Below a cut they are normalised within each stratum."""
        total = self.log_weights.sum(0)
        if total.max() == -np.inf:
            return np.zeros(self.count)
        weights = np.exp(total - total.max())
        if self.cut is not None:
            above, stratum = self._strata()
            wanted, found = np.bincount(stratum, above), np.bincount(stratum, weights)
            if wanted[found < TINY].sum() > 0.002 * wanted.sum():
                return np.zeros(self.count)  # some values of the cut leave nothing possible below it
            weights *= (wanted / np.where(found < TINY, 1, found))[stratum]
        return weights / weights.max()

    def bias(self, weights):
        """Roughly, in sds. Normalising in a stratum leans to the prior by the inverse of its effective size."""
        if self.cut is None:
            return 0.0
        stratum = self._strata()[1]
        masses = np.bincount(stratum, weights)
        return float((np.bincount(stratum, weights * weights)[masses > 0] / masses[masses > 0]).sum() / masses.sum())

    def of(self, name):
        """A variable's elements, by their names."""
        keys = sorted(key for key in self.values if key[0] == name)
        labels = [f"{name}[{','.join(map(str, key[1:]))}]" if key[1:] else name for key in keys]
        return {label: np.broadcast_to(self.values[key], self.count) for label, key in zip(labels, keys, strict=True)}


def effective_size(weights):
    return weights.sum() ** 2 / max(np.square(weights).sum(), 1e-300)
