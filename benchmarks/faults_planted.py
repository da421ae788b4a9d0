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
        "half_df[:, None] - 0.5 * np.arange(d)",
        "half_df[:, None] - 0.0 * np.arange(d)",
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
        "        _rotate(n, s.z, p, cosine, sine, pull)\n    run(v, t.place)",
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
    Fault(
        "A gate's children keep their prior in its odds",
        "weight = weight - prior.broadcast_to(",
        "weight = weight - 0.8 * prior.broadcast_to(",
        "gate",
    ),
    Fault(
        "A flip ignores the width of its proposal",
        "_rise(v, r, count, new) + widening - forth",
        "_rise(v, r, count, new) - forth",
        "selection",
    ),
    Fault(
        "A flip ignores its chance of being weighed",
        "_rise(v, r, count, new) + widening - forth",
        "_rise(v, r, count, new) + widening",
        "selection with a common chance",
    ),
    Fault(
        "A coefficient that is off is never redrawn between its bounds",
        "part.bounds if part.bounded else between",
        "between",
        "selection of a bounded coefficient",
    ),
    Fault("A birth ignores the chance of the death that undoes it", " + change * LOG_DEATHS\n", "\n", "births"),
    Fault(
        "A unit's walk ignores its prior",
        "if kind == WALK else 0.0\n        offered",
        "if kind == JUMP else 0.0\n        offered",
        "births",
    ),
    Fault(
        "A label counts itself",
        "_count(t, paired, i * width + chosen, -1.0)",
        "_count(t, paired, i * width + chosen, -1.0 * (i > 0))",
        "collapsed labels",
    ),
    Fault(
        "A label's repeated counts are taken as one",
        "above + t.repeats[2 * e], below + t.repeats[2 * e + 1]",
        "above, below + t.repeats[2 * e + 1]",
        "collapsed labels that count twice",
    ),
    Fault(
        "Regimes are drawn only after their states have moved",
        "known={})), draw, *rest(held.rewritten(terms, states, known={}))]",
        "known={})), *rest(held.rewritten(terms, states, known={})), draw]",
        "regimes",
    ),
    Fault(
        "A value is drawn on the wrong side of its threshold",
        "where(rising, is_above, ~is_above)",
        "where(rising, ~is_above, is_above)",
        "values behind thresholds",
    ),
    Fault(
        "The series of unseen animals stops early",
        "while term > NEGLIGIBLE * total:",
        "while term > 0.2 * total:",
        "unseen animals",
    ),
    Fault(
        "The integral over unseen animals has the wrong width",
        "log(total * SPACING * sd)",
        "log(total * SPACING * sd * sd)",
        "many unseen animals",
    ),
    Fault(
        "A thinned count has the wrong chance",
        "binomial(trials, exp(slope - either))",
        "binomial(trials, exp(missed - either))",
        "thinned counts",
    ),
    Fault(
        "The forward algorithm loses a step's scale",
        "before[SCALE] + seen[SCALE] + log(total)",
        "before[SCALE] + seen[SCALE]",
        "forward algorithm",
    ),
    Fault(
        "A population beyond its cap is drawn into it",
        "for test in (possible & inside, possible)",
        "for test in (possible, possible)",
        "population beyond its cap",
    ),
    Fault(
        "Crowded survivors have the chance of a smaller size",
        "_survivors(chances[size], size, stay)",
        "_survivors(chances[0], size, stay)",
        "crowded population",
    ),
    Fault(
        "Spread counts are accepted by the smooth density",
        "is_exact * (exact + shares.sum() - extended)",
        "0.0 * is_exact * (exact + shares.sum() - extended)",
        "counts spread out",
    ),
    Fault(
        "Standardised steps have the wrong Jacobian",
        "self.mean + self.sd * z, log(self.sd)",
        "self.mean + self.sd * z, 0.8 * log(self.sd)",
        "nonlinear series",
    ),
    Fault(
        "A gap in a ranking has the wrong Jacobian",
        "log(self.sd) + height - softplus(height)",
        "log(self.sd) + 0.8 * (height - softplus(height))",
        "ranking",
    ),
    Fault(
        "A share of a range loses the range's width",
        "terms.plus(log(width) + u - 2 * softplus(u))",
        "terms.plus(u - 2 * softplus(u))",
        "moving limits",
    ),
    Fault(
        "An absorbed multiplier has the wrong Jacobian",
        "terms.plus(-log(abs(by)))",
        "terms.plus(-0.8 * log(abs(by)))",
        "multiplier",
    ),
    Fault(
        "A multiplier in logs has no Jacobian",
        ".nodes(graph), u * positive, where(",
        ".nodes(graph), 0.5 * u * positive, where(",
        "positive multiplier",
    ),
    Fault(
        "Integrated effects lose their determinant",
        ".plus(-0.5 * log(pivots))",
        ".plus(-0.4 * log(pivots))",
        "effects with many scales",
    ),
    Fault(
        "Integrated effects are drawn too narrowly",
        "Random(graph, (n,)).normal() / sqrt(pivots)",
        "Random(graph, (n,)).normal() / sqrt(1.3 * pivots)",
        "effects under switches",
    ),
    Fault(
        "A one-sided effect has the wrong mass",
        "log_phi(near) + 0.5 * square(minimum(near, 0))",
        "log_phi(near)",
        "one-sided effects",
    ),
    Fault(
        "An exponential effect keeps its Jacobian",
        "terms.weights).plus(-logs)",
        "terms.weights).plus(-logs - 0.3 * Expr.of(graph, values))",
        "exponential effects",
    ),
    Fault(
        "A local scale's offer ignores its own density",
        "choose(walks, 0.0, 3.0 * log(",
        "choose(walks, 0.0, 2.5 * log(",
        "dense regression",
    ),
    Fault(
        "A local scale's offer ignores its coefficient's draw",
        "0.5 * (new * new - old * old)",
        "0.3 * (new * new - old * old)",
        "dense regression, not centred",
    ),
    Fault(
        "A shared scale ignores the volume of its block",
        "levels) + volume if inside",
        "levels) + 0.5 * volume if inside",
        "dense regression",
    ),
    Fault(
        "A shared scale leaves the coefficients outside its block",
        "v[m.slots[j]] = _centre(m, j) + m.width[j] * m.distance[j]",
        "pass",
        "wide regression",
    ),
    Fault("Screened jumps ignore their chance of passing", "        fits[k] += chances[k]\n", "", "screened jumps"),
    Fault("A bounce is not a reflection", "across = 2.0 * dot(", "across = 1.3 * dot(", "Hamiltonian that bounces"),
    Fault(
        "A full corner leaves its determinant out",
        "log_det -= math.log(f.values[f.starts[k]])",
        "log_det -= 0.5 * math.log(f.values[f.starts[k]])",
        "full corner",
    ),
    Fault(
        "Products as matrices count one triangle",
        "np.tril(total) + np.tril(total.T, -1)",
        "np.tril(total) + 0.8 * np.tril(total.T, -1)",
        "products as matrices",
    ),
    Fault(
        "Pooled rows lose their cross products",
        "spread[i, j] * np.where(i == j, 1.0, 2.0)",
        "spread[i, j]",
        "pooled rows",
    ),
    Fault(
        "A chosen row is drawn from the wrong totals",
        "x = x + 2**bit * (reached < target)",
        "x = x + 2**bit * (reached < 0.8 * target)",
        "chosen row",
    ),
    Fault(
        "Rolled statements all take the first one's arguments",
        "first.shape[0] == 1 and len(set(own)) == 1",
        "first.shape[0] == 1",
        "written-out statements",
    ),
    Fault(
        "A tile's share of a sum has the wrong weight",
        "-slots, np.ones(firsts.size))",
        "-slots, np.full(firsts.size, 0.8))",
        "tiles",
    ),
    Fault(
        "Sums across draws lose their weights",
        "totals[draw] += weight * multiply(",
        "totals[draw] += abs(weight) * 0.9 * multiply(",
        "record across draws",
    ),
    Fault(
        "The particle filter forgets its estimate when it resamples",
        "    state[ESTIMATE] += log_mean\n    return 0\n",
        "    return 0\n",
        "particle filter",
    ),
    Fault(
        "A short step ignores the slopes of its sums",
        "rise += s.slopes[at] * change",
        "rise += 0.8 * s.slopes[at] * change",
        "short steps",
    ),
    Fault(
        "A leaf in logs has the wrong Jacobian",
        "solved), terms.weights).plus(u)\n    starts",
        "solved), terms.weights).plus(0.8 * u)\n    starts",
        "limits in logs",
    ),
    Fault(
        "A reflection is not its own inverse",
        "(2 * (here * normal).sum() / square(normal).sum())",
        "(1.7 * (here * normal).sum() / square(normal).sum())",
        "reflection",
    ),
    Fault(
        "A retried path ignores the way back",
        "if needed < _chance_to_retry(_path(v, s, t, steps, step) - there):",
        "if needed < 1.0:",
        "Hamiltonian that retries",
    ),
    Fault(
        "A swap of effects ignores their own priors",
        "gain += _own_height(v, m, i) + _own_height(v, m, j) if inside else -math.inf",
        "gain = 0.0 if inside else -math.inf",
        "dense regression",
    ),
]
