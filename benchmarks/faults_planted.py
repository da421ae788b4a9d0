"""The faults that `python -m benchmarks.faults` plants, each with its case in tests/proof/test_paths.py."""

from typing import NamedTuple


class Fault(NamedTuple):
    file: str
    description: str
    old: str
    new: str
    test: str


_BY_FILE = {
    "moves/conjugate.py": [
        (
            "The gamma draw has the wrong shape below 1",
            "log_gamma(v, shape) - maths.log(rate)) / power",
            "log_gamma(v, shape + 0.1) - maths.log(rate)) / power",
            "gamma",
        ),
        (
            "The gamma draw mirrors a rising density",
            "if (rate > 0.0) == (power > 0.0):",
            "if power > 0.0:",
            "rising gamma",
        ),
        (
            "The gamma draw ignores its limits",
            "_LOG_GAMMA(slope, rate, power, self.lo, self.hi,",
            "_LOG_GAMMA(slope, rate, power, self.lo, self.hi + 0.2,",
            "gamma within limits",
        ),
        (
            "A plate of gammas has the wrong shape",
            ".gamma(shape) / rate)",
            ".gamma(shape + 0.2) / rate)",
            "gamma plate",
        ),
        (
            "The gamma marginal is wrong",
            "lgamma(shape) - shape * log(rate)",
            "lgamma(shape) - (shape - slope * 0.1) * log(rate)",
            "gamma marginal",
        ),
        (
            "The beta draw has a wrong count",
            "_LOGIT_BETA(a, b, graph=graph)",
            "_LOGIT_BETA(a + 0.1, b, graph=graph)",
            "beta",
        ),
        (
            "The beta marginal is wrong",
            "lgamma(a) + lgamma(b) - lgamma(total)",
            "lgamma(a) + lgamma(b) - lgamma(total + 1)",
            "beta marginal",
        ),
        (
            "The Dirichlet draw has a wrong count",
            "rng.log_gamma(last)[:, None]",
            "rng.log_gamma(last + 0.3)[:, None]",
            "Dirichlet",
        ),
        (
            "The Dirichlet marginal is wrong",
            "lgamma(last) - lgamma(total)",
            "lgamma(last) - lgamma(total + 1)",
            "Dirichlet marginal",
        ),
        (
            "The Wishart draw has the wrong degrees of freedom",
            "0.5 * (size + 1 - np.arange(size))",
            "0.5 * (size + 1 - 0 * np.arange(size))",
            "Wishart",
        ),
    ],
    "moves/gaussian.py": [
        (
            "The normal draw is clipped to its limits",
            "            if not lo <= x <= hi:\n",
            "            if not lo - sd <= x <= hi:\n",
            "normals singly",
        ),
        (
            "The step on a tangent is always accepted",
            "if fall < exponential(v) else x",
            "if fall < math.inf else x",
            "convex between limits",
        ),
        ("The block draw is too narrow", "s.z[j] = normal(v)", "s.z[j] = 0.9 * normal(v)", "Gaussian block"),
        (
            "The scale move runs only after a draw within bounds",
            "if abs(s.status[LOG_DET]) < math.inf:",
            "if drawn:",
            "scale move beside a bound",
        ),
    ],
    "moves/field.py": [
        (
            "The scale move has the wrong Jacobian",
            "- Expr.of(own.graph, self.penalty))",
            "- 0.9 * Expr.of(own.graph, self.penalty))",
            "scale move",
        ),
        (
            "The carried Hamiltonian block loses terms of its scale",
            "offsets=scales.size > 0",
            "offsets=False",
            "Hamiltonian with a scale",
        ),
        (
            "A carried block may leave its bounds",
            "s.status[LOG_DET] if locate(s) else math.inf",
            "s.status[LOG_DET] if locate(s) else s.status[LOG_DET]",
            "Hamiltonian with a wall",
        ),
    ],
    "moves/quadratic.py": [
        (
            "Cross products count once",
            "np.where(mirrored[kept] & (i < j), 2, 1)",
            "np.where(mirrored[kept] & (i < j), 1.8, 1)",
            "Gaussian block",
        )
    ],
    "moves/sufficient.py": [
        (
            "Compressed squares lose their residual",
            ".sum() + r[..., width]\n",
            ".sum() + r[..., width] * (np.arange(r.shape[1]) < width)\n",
            "compressed squares",
        ),
        (
            "Centred products lose their spread",
            " * total + scale * spread)",
            " * total + scale * spread * 0.5)",
            "compressed products",
        ),
    ],
    "moves/hamiltonian.py": [
        ("Hamiltonian Monte Carlo has no accept step", "if uniform(v) >= chance:", "if not possible:", "Hamiltonian"),
        (
            "The Hamiltonian path is not reversible",
            "        _rotate(n, s.z, p, cosine, sine)\n    run(v, t.place)",
            "    run(v, t.place)",
            "Hamiltonian on a curved ridge",
        ),
    ],
    "moves/nuts.py": [
        (
            "NUTS always takes the newest subtree",
            "if new_weight - weight > -exponential(v):",
            "if new_weight > -math.inf:",
            "NUTS",
        ),
        (
            "NUTS has the wrong kinetic energy",
            "p.density[0] - 0.5 * dot(n, end + n, end + n)",
            "p.density[0] - 0.4 * dot(n, end + n, end + n)",
            "long recursion",
        ),
    ],
    "moves/proposals.py": [
        (
            "The fitted t has the wrong density",
            "-0.5 * (freedom + width) * log(",
            "-0.5 * freedom * log(",
            "fitted lanes",
        ),
        ("A leap is not reversible", "freedom + d, freedom + radius", "freedom + d, freedom", "poorly fitted block"),
        (
            "Jumps in batches ignore their proposal's density",
            "offered = densities[k] - fits[k]",
            "offered = densities[k] - 0.9 * fits[k]",
            "well fitted block",
        ),
        (
            "A count's jump ignores the chance of its way back",
            "b.fit[lane] = log_chance(b.held[lane], b.lo[lane])",
            "b.fit[lane] = 0.0",
            "count with two modes",
        ),
    ],
    "moves/metropolis.py": [
        (
            "A block remembers a density that others change",
            "alone=nodes if alone else None",
            "alone=nodes",
            "fitted block beside others",
        )
    ],
    "moves/builder.py": [
        (
            "Subjects' blocks take one another's leaves",
            'leaves[np.argsort(label, kind="stable")].reshape(-1, sizes[0])',
            "leaves.reshape(-1, sizes[0])",
            "subjects",
        )
    ],
    "moves/continuous.py": [
        (
            "Separate components take one another's leaves",
            'leaves[np.argsort(self.label[leaves], kind="stable")]',
            "leaves",
            "separate subjects",
        ),
        (
            "A carried switch loses its prior",
            "Expr.of(self.graph, self.outside.nodes) * self.outside.weights",
            "Expr.of(self.graph, self.outside.nodes) * 0.0",
            "switch on a vague coefficient",
        ),
        (
            "The plan for a long recursion drops a term",
            "self.builder.block(terms, leaves[None])",
            "self.builder.block(terms[:-1], leaves[None])",
            "long recursion with few unknowns",
        ),
    ],
    "moves/restating.py": [
        (
            "A restated recursion has the wrong Jacobian",
            "np.append(terms.weights, np.ones(sums.size))",
            "np.append(terms.weights, np.full(sums.size, 0.9))",
            "restated recursion",
        ),
        (
            "A recursion is restated through a multiplier of 0",
            " & alone & _never_zero(graph, scale))",
            " & alone & (graph.lo[scale] >= 0))",
            "innovations switched off",
        ),
        (
            "A count as a real has the wrong Jacobian",
            "terms.weights).plus(u)",
            "terms.weights).plus(0.8 * u)",
            "counts as reals",
        ),
        (
            "A wall is put in the wrong place",
            "[slopes.rows] / slopes.weights,",
            "[slopes.rows] / np.sign(slopes.weights),",
            "walls",
        ),
    ],
    "moves/discrete.py": [
        (
            "Two states are summed by their larger",
            "return fold(logaddexp, self.scores)",
            "return fold(_HIGHER, self.scores)",
            "two states summed",
        ),
        (
            "The sum of three states drops one",
            "self.scores[:, k] for k in range(3)",
            "self.scores[:, k] for k in (0, 1, 1)",
            "three states summed",
        ),
        (
            "Values beyond a short lane's limit count",
            "np.where(self.lo + k > hi, -math.inf, 0.0)",
            "np.where(self.lo + k > hi + 1, -math.inf, 0.0)",
            "many states summed",
        ),
        (
            "A count's limit is tightened too far",
            "= beyond[closed] - 1",
            "= beyond[closed] - 2",
            "count under a ceiling",
        ),
        (
            "A count outside its window is drawn into it",
            "where(inside, Expr.of(graph, scores.draw()), current)",
            "Expr.of(graph, scores.draw())",
            "window",
        ),
        (
            "A count outside its window is summed all the same",
            "where(inside, scores.total(), totals(parts, lane, leaves.size))",
            "scores.total()",
            "window",
        ),
        (
            "A mixture's cases are swapped",
            "(Expr.of(graph, leaves) == value)[lane]",
            "(Expr.of(graph, leaves) == 1 - value)[lane]",
            "mixture by cases",
        ),
    ],
    "moves/sites.py": [
        (
            "A slice's level is not exponential",
            "level, width = _density(v, p, site) - exponential(v)",
            "level, width = _density(v, p, site) - 0.8 * exponential(v)",
            "slice",
        ),
        (
            "Enumeration favours the present value",
            "start, _density(v, p, site) - log(exponential(v))",
            "start, _density(v, p, site) + 0.6",
            "enumeration singly",
        ),
    ],
    "moves/tied.py": [
        ("Tied steps count shared terms twice", "if mark > t.counted[t.terms[k]]:", "if mark > 0.0:", "tied pair")
    ],
    "moves/cuts.py": [("Updates below a cut are not repeated", "np.ceil(min(repeats, MOST_REPEATS))", "1.0", "cut")],
    "moves/sampler.py": [
        ("Impossible states below a cut are kept", "*([back] if back else []),", "", "walls below a cut, about a block")
    ],
    "posterior/coordinates.py": [
        (
            "A transform between limits has the wrong Jacobian",
            "u - 2 * softplus(u) + np.log(b - a)",
            "u - 1.8 * softplus(u) + np.log(b - a)",
            "limits of every kind",
        )
    ],
    "posterior/density.py": [
        (
            "A truncated density is not renormalised",
            "else total - kept + require(",
            "else total + require(",
            "limits of every kind",
        ),
        (
            "Counts that are all 0 may have a negative mean",
            "and not is_zeros_trick(self.dag, part.plate)",
            "and bool(part.plate.value.any())",
            "counts that are all zero",
        ),
    ],
    "posterior/derivation.py": [
        ("A t has the wrong mixing weights", "freedom * 0.5", "freedom * 1.0", "t as a mixture")
    ],
    "posterior/implications.py": [
        (
            "A total loses solutions to rounding",
            "NEGLIGIBLE, SNAP = 1e-9, 1e-6",
            "NEGLIGIBLE, SNAP = 1e-9, 0.0",
            "weighted total",
        ),
        (
            "A censored count may equal its cut point",
            "(floor(lower[discrete]) + 1)",
            "floor(lower[discrete])",
            "censored count",
        ),
        (
            "A state is taken to be 1 below a 0",
            "observed & (graph.lo[plate.value] > 0)",
            "observed & (graph.lo[plate.value] >= 0)",
            "states that must be one",
        ),
    ],
}
FAULTS = [Fault(file, *fault) for file, faults in _BY_FILE.items() for fault in faults]
