"""The faults that `python -m benchmarks.faults` plants."""

from typing import NamedTuple


class Fault(NamedTuple):
    """`old` occurs once in the source. `test` is a test or a case in tests/proof/test_paths.py."""

    description: str
    old: str
    new: str
    test: str


FAULTS = [
    Fault(
        "The gamma draw has the wrong shape below 1",
        "log_gamma(v, shape) - maths.log(rate)) / power",
        "log_gamma(v, shape + 0.1) - maths.log(rate)) / power",
        "gamma",
    ),
    Fault(
        "The gamma draw mirrors a rising density",
        "if (rate > 0.0) == (power > 0.0):",
        "if power > 0.0:",
        "rising gamma",
    ),
    Fault(
        "The gamma draw ignores its limits",
        "_LOG_GAMMA(slope, rate, power, self.lo, self.hi,",
        "_LOG_GAMMA(slope, rate, power, self.lo, self.hi + 0.2,",
        "gamma within limits",
    ),
    Fault(
        "A plate of gammas has the wrong shape", ".gamma(shape) / rate)", ".gamma(shape + 0.2) / rate)", "gamma plate"
    ),
    Fault(
        "The gamma marginal is wrong",
        "lgamma(shape) - shape * log(rate)",
        "lgamma(shape) - (shape - slope * 0.1) * log(rate)",
        "gamma marginal",
    ),
    Fault(
        "The beta draw has a wrong count",
        "_LOGIT_BETA(a, b, graph=graph)",
        "_LOGIT_BETA(a + 0.1, b, graph=graph)",
        "beta",
    ),
    Fault(
        "The beta marginal is wrong",
        "lgamma(a) + lgamma(b) - lgamma(total)",
        "lgamma(a) + lgamma(b) - lgamma(total + 1)",
        "beta marginal",
    ),
    Fault(
        "The Dirichlet draw has a wrong count",
        "rng.log_gamma(last)[:, None]",
        "rng.log_gamma(last + 0.3)[:, None]",
        "Dirichlet",
    ),
    Fault(
        "The Dirichlet marginal is wrong",
        "lgamma(last) - lgamma(total)",
        "lgamma(last) - lgamma(total + 1)",
        "Dirichlet marginal",
    ),
    Fault(
        "The Wishart draw has the wrong degrees of freedom",
        "0.5 * (size + 1 - np.arange(size))",
        "0.5 * (size + 1 - 0 * np.arange(size))",
        "Wishart",
    ),
    Fault(
        "The normal draw is clipped to its limits",
        "            if not lo <= x <= hi:\n",
        "            if not lo - sd <= x <= hi:\n",
        "normals singly",
    ),
    Fault(
        "The step on a tangent is always accepted",
        "if fall < exponential(v) else x",
        "if fall < math.inf else x",
        "convex between limits",
    ),
    Fault("The block draw is too narrow", "s.z[j] = normal(v)", "s.z[j] = 0.9 * normal(v)", "Gaussian block"),
    Fault(
        "The scale move runs only after a draw within bounds",
        "if abs(s.status[LOG_DET]) < math.inf:",
        "if drawn:",
        "scale move beside a bound",
    ),
    Fault(
        "The scale move has the wrong Jacobian",
        "- Expr.of(own.graph, self.penalty))",
        "- 0.9 * Expr.of(own.graph, self.penalty))",
        "scale move",
    ),
    Fault(
        "The carried Hamiltonian block loses terms of its scale",
        "offsets=scales.size > 0",
        "offsets=False",
        "Hamiltonian with a scale",
    ),
    Fault(
        "A carried block may leave its bounds",
        "s.status[LOG_DET] if locate(s) else math.inf",
        "s.status[LOG_DET] if locate(s) else s.status[LOG_DET]",
        "Hamiltonian with a wall",
    ),
    Fault(
        "Cross products count once",
        "np.where(mirrored[kept] & (i < j), 2, 1)",
        "np.where(mirrored[kept] & (i < j), 1.8, 1)",
        "Gaussian block",
    ),
    Fault(
        "Compressed squares lose their residual",
        ".sum() + r[..., width]\n",
        ".sum() + r[..., width] * (np.arange(r.shape[1]) < width)\n",
        "compressed squares",
    ),
    Fault(
        "Centred products lose their spread",
        " * total + scale * spread)",
        " * total + scale * spread * 0.5)",
        "compressed products",
    ),
    Fault("Hamiltonian Monte Carlo has no accept step", "if uniform(v) >= chance:", "if not possible:", "Hamiltonian"),
    Fault(
        "The Hamiltonian path is not reversible",
        "        _rotate(n, s.z, p, cosine, sine)\n    run(v, t.place)",
        "    run(v, t.place)",
        "Hamiltonian on a curved ridge",
    ),
    Fault(
        "NUTS always takes the newest subtree",
        "if new_weight - weight > -exponential(v):",
        "if new_weight > -math.inf:",
        "NUTS",
    ),
    Fault(
        "NUTS has the wrong kinetic energy",
        "p.density[0] - 0.5 * dot(n, end + n, end + n)",
        "p.density[0] - 0.4 * dot(n, end + n, end + n)",
        "long recursion",
    ),
    Fault(
        "The fitted t has the wrong density", "-0.5 * (freedom + width) * log(", "-0.5 * freedom * log(", "fitted lanes"
    ),
    Fault("A leap is not reversible", "freedom + d, freedom + radius", "freedom + d, freedom", "poorly fitted block"),
    Fault(
        "Jumps in batches ignore their proposal's density",
        "offered = densities[k] - fits[k]",
        "offered = densities[k] - 0.9 * fits[k]",
        "well fitted block",
    ),
    Fault(
        "A count's jump ignores the chance of its way back",
        "b.fit[lane] = log_chance(b.held[lane], b.lo[lane])",
        "b.fit[lane] = 0.0",
        "count with two modes",
    ),
    Fault(
        "A block remembers a density that others change",
        "alone=nodes if alone else None",
        "alone=nodes",
        "fitted block beside others",
    ),
    Fault(
        "Subjects' blocks take one another's leaves",
        'leaves[np.argsort(label, kind="stable")].reshape(-1, sizes[0])',
        "leaves.reshape(-1, sizes[0])",
        "subjects",
    ),
    Fault(
        "Separate components take one another's leaves",
        'leaves[np.argsort(label[leaves], kind="stable")]',
        "leaves",
        "separate subjects",
    ),
    Fault(
        "A carried switch loses its prior",
        "outside.nodes) * outside.weights",
        "outside.nodes) * 0.0",
        "switch on a vague coefficient",
    ),
    Fault(
        "The plan for a long recursion drops a term",
        "[block(component, leaves[None], reason)]",
        "[block(component.rewritten(terms[:-1], component.groups), leaves[None], reason)]",
        "long recursion with few unknowns",
    ),
    Fault(
        "A restated recursion has the wrong Jacobian",
        "np.append(terms.weights, np.ones(sums.size))",
        "np.append(terms.weights, np.full(sums.size, 0.9))",
        "restated recursion",
    ),
    Fault(
        "A recursion is restated through a multiplier of 0",
        " & alone & _never_zero(graph, scale))",
        " & alone & (graph.lo[scale] >= 0))",
        "innovations switched off",
    ),
    Fault(
        "A count as a real has the wrong Jacobian",
        "terms.weights).plus(u)",
        "terms.weights).plus(0.8 * u)",
        "counts as reals",
    ),
    Fault(
        "A wall is put in the wrong place",
        "[slopes.rows] / slopes.weights,",
        "[slopes.rows] / np.sign(slopes.weights),",
        "walls",
    ),
    Fault(
        "Two states are summed by their larger",
        "return fold(logaddexp, self.scores)",
        "return fold(_HIGHER, self.scores)",
        "two states summed",
    ),
    Fault(
        "The sum of three states drops one",
        "self.scores[:, k] for k in range(3)",
        "self.scores[:, k] for k in (0, 1, 1)",
        "three states summed",
    ),
    Fault(
        "Values beyond a short lane's limit count",
        "np.where(self.lo + k > hi, -math.inf, 0.0)",
        "np.where(self.lo + k > hi + 1, -math.inf, 0.0)",
        "many states summed",
    ),
    Fault(
        "A count's limit is tightened too far", "= beyond[closed] - 1", "= beyond[closed] - 2", "count under a ceiling"
    ),
    Fault(
        "A count outside its window is drawn into it",
        "where(inside, Expr.of(graph, scores.draw()), current)",
        "Expr.of(graph, scores.draw())",
        "window",
    ),
    Fault(
        "A count outside its window is summed all the same",
        "where(inside, scores.total(), totals(parts, lane, leaves.size))",
        "scores.total()",
        "window",
    ),
    Fault(
        "A mixture's cases are swapped",
        "(Expr.of(graph, leaves) == value)[lane]",
        "(Expr.of(graph, leaves) == 1 - value)[lane]",
        "mixture by cases",
    ),
    Fault(
        "A slice's level is not exponential",
        "level, width = _density(v, p, site) - exponential(v)",
        "level, width = _density(v, p, site) - 0.8 * exponential(v)",
        "slice",
    ),
    Fault(
        "Enumeration favours the present value",
        "start, _density(v, p, site) - log(exponential(v))",
        "start, _density(v, p, site) + 0.6",
        "enumeration singly",
    ),
    Fault("Tied steps count shared terms twice", "if mark > t.counted[t.terms[k]]:", "if mark > 0.0:", "tied pair"),
    Fault("Updates below a cut are not repeated", "np.ceil(min(repeats.max(), MOST_REPEATS))", "1.0", "cut"),
    Fault(
        "Impossible states below a cut are kept", "*recovery(component, cuts), ", "", "walls below a cut, about a block"
    ),
    Fault(
        "Two plans in turn leave a summed state undrawn",
        "may_defer=len(choices) == 1",
        "may_defer=True",
        "two plans in turn",
    ),
    Fault(
        "A jump between modes ignores the mixture's density",
        "own[j.density] - offered > height - fit - exponential(v)",
        "own[j.density] > height - exponential(v)",
        "test_jumps_between_modes",
    ),
    Fault(
        "A jump between modes keeps the summed states", "run(own, j.redraw_tape)", "pass", "test_jumps_between_modes"
    ),
    Fault(
        "A distant count has the wrong chance",
        "math.log(FAVOUR) * (doublings < FAVOURED) - math.log(2.0) * doublings",
        "math.log(FAVOUR) * (doublings < FAVOURED) - math.log(1.8) * doublings",
        "count with a gap",
    ),
    Fault(
        "The draw on a slope runs the wrong way",
        "(hi if slope > 0.0 else lo) + fall / slope",
        "(lo if slope > 0.0 else hi) - fall / slope",
        "rising gamma",
    ),
    Fault(
        "A transform between limits has the wrong Jacobian",
        "u - 2 * softplus(u) + np.log(b - a)",
        "u - 1.8 * softplus(u) + np.log(b - a)",
        "limits of every kind",
    ),
    Fault(
        "A truncated density is not renormalised",
        "else total - kept + require(",
        "else total + require(",
        "limits of every kind",
    ),
    Fault(
        "Counts that are all 0 may have a negative mean",
        "and is_zeros_trick(self.dag, part.plate)",
        "and not part.plate.value.any()",
        "counts that are all zero",
    ),
    Fault("A t has the wrong mixing weights", "Mixture(1, k * 0.5,", "Mixture(1, k * 1.0,", "t as a mixture"),
    Fault(
        "A total loses solutions to rounding",
        "NEGLIGIBLE, SNAP = 1e-9, 1e-6",
        "NEGLIGIBLE, SNAP = 1e-9, 0.0",
        "weighted total",
    ),
    Fault(
        "A censored count may equal its cut point",
        "(floor(lower[discrete]) + 1)",
        "floor(lower[discrete])",
        "censored count",
    ),
    Fault(
        "A state is taken to be 1 below a 0",
        "observed & (graph.lo[plate.value] > 0)",
        "observed & (graph.lo[plate.value] >= 0)",
        "states that must be one",
    ),
]
