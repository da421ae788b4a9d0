"""Each move and rewrite on a model where a slip in it would show. benchmarks/faults.py plants such slips."""

import numpy as np
import pytest

from .bases import BASES, BLOCKS, POPULATION
from .default_runs import judge_default
from .judge import judge
from .sketch import sketched
from .thresholds import WRITTEN_OUT, lowering

EFFORT = 4
ALONE = (*BLOCKS, "MOST_TERMS_BACKED")  # no slice sampler backs the block
EFFECTS = "s ~ dunif(0, 3); u[j] ~ dnorm(m, pow(s, -2)) for j in 1:3; y[j] ~ dnorm(u[j], 1) for j in 1:3; "
SKEWED = "m ~ dnorm(0, 2); u[j] ~ dnorm(m, 0.15) for j in 1:3; y[j] ~ dpois(exp(u[j])) for j in 1:3"
COUNTS = "r ~ dgamma(20, 1); n[i] ~ dpois(r) for i in 1:2; y[i] ~ dbern(1 - pow(0.96, n[i])) for i in 1:2"
LEVEL = "h[1] ~ dnorm(0, 1); e[k] ~ dnorm(0, 1) for k in 2:6; y[k] ~ dnorm(h[3 * k], 0.6) for k in 1:2; "
UNSELECTED = [("nothing integrated out", 1)]  # so that a switch carries its block
SWITCHED = "g ~ dbern(0.5); b ~ dnorm(0.5, 0.5); "
SHARES = "q ~ dbeta(1, 2); z[i] ~ dbern(q) for i in 1:3; "


def case(path, lines, lowered=(), styles=(), **options):
    return path, sketched(lines, **options), lowered, styles


def based(path, name, lowered=(), **options):
    """One of the generator's bases, with no feature."""
    return case(path, BASES[name].lines, (*BASES[name].lowered, *lowered), **options)


CASES = {
    "gamma": case("conjugate gamma draw", "r ~ dgamma(0.4, 1); y ~ dpois(r * exp(0.5))", y=0),
    "gamma plate": case(
        "conjugate gamma", "r[i] ~ dgamma(2, 1) for i in 1:3; y[i] ~ dpois(r[i]) for i in 1:3", y=[0, 1, 3]
    ),
    "gamma within limits": case("conjugate gamma", "r ~ dgamma(6, 1) T(,2); y ~ dpois(r)", y=4),
    "rising gamma": case("conjugate gamma", "v ~ dunif(0, 10); y ~ dpois(4 - 0.3 * v)", y=0),
    "beta": case("conjugate beta", "p ~ dbeta(0.6, 2); y ~ dbin(p, 3)", y=0),
    "Dirichlet": case("conjugate Dirichlet", "p[1:3] ~ ddirch(alpha[1:3]); y[1:3] ~ dmulti(p[1:3], 3)", y=[2, 0, 1]),
    "Dirichlet under a constraint": case(
        "", "p[1:3] ~ ddirch(alpha[1:3]); y ~ dcat(p[1:3]); one ~ dbern(step(log(p[1] / p[3])))", y=3, one=1
    ),
    "Wishart": case(
        "conjugate Wishart",
        "W[1:2, 1:2] ~ dwish(R[1:2, 1:2], 3); y[1:2] ~ dmnorm(origin[1:2], W[1:2, 1:2])",
        y=[1, 1.5],
    ),
    "gamma marginal": case(
        "integrated out, then a gamma",
        "a ~ dgamma(2, 1); r[i] ~ dgamma(a, 1) for i in 1:3; y[i] ~ dpois(r[i]) for i in 1:3",
        y=[0, 1, 3],
    ),
    "beta marginal": case(
        "integrated out, then a beta",
        "a ~ dgamma(2, 1); p[i] ~ dbeta(2, a) for i in 1:3; y[i] ~ dbin(p[i], 2) for i in 1:3",
        y=[0, 1, 2],
    ),
    "Dirichlet marginal": case(
        "integrated out, then a Dirichlet",
        "a ~ dgamma(2, 1); w[k] <- 0.3 + a * k / 2 for k in 1:3; p[j, 1:3] ~ ddirch(w[1:3]) for j in 1:2"
        "; y[j, 1:3] ~ dmulti(p[j, 1:3], 3) for j in 1:2",
        y=[[2, 0, 1], [0, 0, 3]],
    ),
    "normals singly": case(
        "conjugate normal",
        "a ~ dnorm(0, 1) T(1, 3); b ~ dnorm(0, 1); y[i] ~ dnorm(a + b * E[i], 0.5) for i in 1:2",
        ["thresholds.MOST_OPERATIONS"],
        y=[0.5, 1],
    ),
    "convex between limits": case("conjugate normal", "a ~ dunif(-1, 2); zero ~ dpois(5 - a * a + a)", zero=0),
    "uniform slab": case(
        "carries the block",
        "b ~ dunif(-2, 4); z ~ dbern(0.3); y[i] ~ dnorm(z * b * x[i], 2) for i in 1:4",
        styles=UNSELECTED,
        y=[-1, 0, 0.5, 1],
    ),
    "switch on a vague coefficient": case(
        "carries the block",
        "g ~ dbern(0.9); a ~ dnorm(0, 1); b ~ dnorm(0, 0.003); y[i] ~ dnorm(a + g * b * x[i], 1) for i in 1:4",
        styles=UNSELECTED,
        y=[-0.5, 0.5, 0, 0.5],
    ),
    "Gaussian block": case(
        "Gaussian block",
        "a ~ dnorm(0, 1); b[k] ~ dnorm(1, 1) for k in 1:2"
        "; y[i] ~ dnorm(a + b[1] * x[i] + b[2] * E[i], 0.5) for i in 1:3",
        y=[1, 0, 3],
    ),
    "scale move": case("carries the block", EFFECTS + "m ~ dnorm(0, 0.5)", y=[-1, 0.5, 2]),
    "scale move beside a bound": case("carries the block", EFFECTS + "m ~ dnorm(0, 0.1) T(0,)", y=[-1, -0.5, -1.5]),
    "compressed squares": case(
        "squares compressed",
        "t ~ dgamma(3, 3); a ~ dnorm(0, 1); b ~ dnorm(0, 1); y[i] ~ dnorm(a + b * x[i], t) for i in 1:6",
        y=[-1, 0.5, 0, 1.5, -0.7, 1],
    ),
    "compressed products": case(
        "squares compressed",
        "W[1:2, 1:2] ~ dwish(R[1:2, 1:2], 6); m[k] ~ dnorm(0, 4) for k in 1:2"
        "; y[i, 1:2] ~ dmnorm(m[1:2], W[1:2, 1:2]) for i in 1:4",
        y=[[1, 1], [-1, -0.6], [0.5, 0.8], [-0.3, -1]],
    ),
    "t as a mixture": case("conjugate gamma", "m ~ dt(0, 1, 3); y ~ dnorm(m, 0.5)", y=3),
    "fitted block": case("fitted t", "a ~ dlogis(0, 1); b ~ dlnorm(0, 2); y ~ dpois(b + exp(a))", y=1),
    "poorly fitted block": case("fitted t", "a[k] ~ dgamma(0.3, 1) for k in 1:8; y ~ dpois(0.5 + sum(a[1:8]))", y=2),
    "well fitted block": case("fitted t", "a[k] ~ dlogis(0, 1) for k in 1:3; y ~ dnorm(sum(a[1:3]), 0.1)", y=1),
    "fitted lanes": case(
        "fitted t", "a[i] ~ ddexp(0, 1) for i in 1:3; y[i] ~ dpois(exp(a[i])) for i in 1:3", y=[0, 1, 0]
    ),
    "fitted block beside others": case(
        "fitted t",
        "a ~ dlogis(0, 1); b ~ dlnorm(0, 2); y ~ dpois(b + exp(a))",
        sampler={"b": "slice"},
        y=1,
    ),
    "Hamiltonian": case("Hamiltonian", SKEWED, ALONE, y=[0, 0, 1]),
    "Hamiltonian on a curved ridge": case(
        "Hamiltonian", "a ~ dnorm(0, 1); b[k] ~ dnorm(a * a, 3) for k in 1:2; y ~ dpois(exp(b[1] - b[2]))", ALONE, y=1
    ),
    "Hamiltonian with a scale": case(
        "Hamiltonian",
        "t ~ dgamma(2, 2); u[j] ~ dnorm(0, t) for j in 1:3; y[j] ~ dbin(ilogit(u[j]), 3) for j in 1:3",
        ALONE,
        y=[0, 3, 1],
    ),
    "Hamiltonian with a wall": case("Hamiltonian", SKEWED.replace("(0, 2)", "(0, 2) T(-0.3,)"), ALONE, y=[0, 0, 1]),
    "Hamiltonian with a leaf that only its limits hold": case(
        "Hamiltonian",
        "a ~ dnorm(0, 1); b ~ dnorm(0, 1); v ~ dunif(0, 100); y ~ dpois(2 * exp((a + b) / 3) * (1 - v / 100))",
        ALONE,
        y=0,
    ),
    "NUTS": case("NUTS", SKEWED, (*BLOCKS, "thresholds.MOST_OPERATIONS"), y=[0, 0, 1]),
    "long recursion": case(
        "plan for a long recursion",
        LEVEL + "r ~ dbeta(2, 2); h[k] <- 4 * ilogit(r * h[k - 1] + e[k]) - 2 for k in 2:6",
        ["DEEP", "ENTANGLED", *BLOCKS],
        y=[1.5, -1],
    ),
    "long recursion with few unknowns": case(
        "plan for a long recursion",
        LEVEL + "r ~ dbeta(2, 2); h[k] <- 4 * ilogit(r * h[k - 1] + e[k]) - 2 for k in 2:6",
        ["DEEP", "ENTANGLED"],
        y=[1.5, -1],
    ),
    "subjects": case(
        "a block for each subject",
        "c ~ dlnorm(0.6, 6); a[j] ~ dnorm(1, 2) T(0,) for j in 1:3; b[j] ~ dnorm(0, 1) T(-2, 2) for j in 1:3"
        "; y[j] ~ dpois(c * a[j] * ilogit(b[j])) for j in 1:3",
        BLOCKS,
        [("plain updates", 1)],
        y=[0, 3, 1],
    ),
    "separate subjects": case(
        "separate components",
        "a[j] ~ dlnorm(0, 1) for j in 1:2; b[j] ~ dnorm(0, 1) for j in 1:2"
        "; y[j] ~ dpois(a[j] + exp(b[j])) for j in 1:2",
        y=[1, 4],
    ),
    "restated recursion": case(
        "restated as states",
        LEVEL + "s ~ dgamma(4, 4); h[k] <- 0.8 * h[k - 1] - 0.5 * s * e[k] for k in 2:6",
        ["LONG"],
        y=[2, -1],
    ),
    "innovations switched off": case(
        "enumeration", LEVEL + "z ~ dbern(0.5); h[k] <- 0.8 * h[k - 1] + z * e[k] for k in 2:6", ["LONG"], y=[2, -1]
    ),
    "counts as reals": case("restated as continuous", "p ~ dbeta(3, 3); n ~ dnegbin(0.6, 3); y ~ dbin(p, n)", y=1),
    "walls": case(
        "walls",
        "b ~ dnorm(0, 1); z[i] ~ dnorm(b, 1) for i in 1:2; y[i] ~ dbern(step(2 * z[i] - 1)) for i in 1:2",
        y=[1, 0],
    ),
    "two states summed": case(
        "summed out",
        "q ~ dbeta(2, 2); z[i] ~ dbern(q) for i in 1:4; y[i] ~ dbin(0.4 * z[i], 2) for i in 1:4",
        y=[0, 0, 1, 0],
    ),
    "three states summed": case(
        "summed out",
        "q ~ dbeta(2, 2); z[1] ~ dcat(alpha[1:3]); w[k, j] <- 0.1 + q * equals(z[k - 1], j) for k in 2:4, j in 1:3"
        "; z[k] ~ dcat(w[k, 1:3]) for k in 2:4; y[k] ~ dnorm(z[k], 1) for k in 1:4",
        y=[1, 3, 3, 2],
    ),
    "many states summed": case(
        "summed out",
        "q ~ dbeta(2, 2); n[i] ~ dbin(q, 2 * i + 1) for i in 1:2; y[i] ~ dnorm(n[i], 1) for i in 1:2",
        y=[4, 1],
    ),
    "mixture by cases": case(
        "terms split by cases",
        "m[k] ~ dnorm(k, 1) for k in 1:2; z[i] ~ dbern(0.3) for i in 1:3; y[i] ~ dnorm(m[z[i] + 1], 1) for i in 1:3",
        y=[0, 1, 3],
    ),
    "count under a ceiling": case(
        "summed out", "r ~ dgamma(4, 1); n ~ dpois(r); one ~ dbern(step(8 - 2 * n)); y ~ dnorm(n, 0.3)", y=4, one=1
    ),
    "window": case("summed out over its likely values", COUNTS, ["MOST_COUNTS"], y=[0, 0]),
    "count with two modes": case(
        "random-walk",
        "z[i] ~ dbern(0.5) for i in 1:2; n[i] ~ dpois(40 * z[i]) for i in 1:2; "
        "y[i] ~ dbin(0.015, min(n[i], 200)) for i in 1:2",
        ["MOST_COUNTS"],
        y=[0, 1],
    ),
    "count with a gap": case(
        "slice", "n ~ dnegbin(0.03, 1); one ~ dbern(step(abs(n - 22) - 19))", sampler={"n": "slice"}, one=1
    ),
    "tied counts": case(
        "tied",
        "n[i] ~ dpois(E[i]) for i in 1:5; one ~ dbern(equals(6, sum(n[1:5]))); y ~ dnorm(n[1] - n[2], 0.5)",
        y=2,
        one=1,
    ),
    "tied pair": case(
        "tied",
        "n[i] ~ dpois(5) for i in 1:2; one ~ dbern(equals(10, n[1] + n[2])); y ~ dnorm(n[1] - n[2], 0.1)",
        ["MOST_COUNTS"],
        y=3,
        one=1,
    ),
    "weighted total": case(
        "", "a ~ dpois(2); b ~ dpois(2); c ~ dpois(1); u <- 2 * a; v <- 3 * b; w <- 5 * c; y ~ dsum(u, v, w)", y=15
    ),
    "slice": case(
        "slice", "a ~ dgamma(2, 1); n ~ dpois(2 * a); y ~ dnorm(n, 0.2)", sampler={"a": "slice", "n": "slice"}, y=2
    ),
    "enumeration singly": case(
        "enumeration", "z[i] ~ dcat(alpha[1:3]) for i in 1:2; y ~ dnorm(z[1] + z[2], 1)", sampler={"z": "slice"}, y=5
    ),
    "cut": case(
        "repeated below the cut",
        "a ~ dnorm(0, 1); w ~ dnorm(a, 0.5); b ~ dlogis(0, 2); c ~ dnorm(0, 1); y ~ dnorm(cut(a) + b + c, 3)",
        sampler={"b": "metropolis"},
        w=1,
        y=0,
    ),
    "wall below a cut": case(
        "repeated below the cut",
        "a ~ dnorm(0, 1); b ~ dnorm(0, 0.3); t <- cut(a) + b; y ~ dunif(t - 0.5, t + 0.5)",
        shown=["t"],
        y=0,
    ),
    "walls below a cut, about a block": case(
        "Hamiltonian",
        "a ~ dnorm(0, 1); c <- cut(a); b ~ dnorm(0, 1); z[i] ~ dlogis(b, 1) for i in 1:3; w ~ dnorm(sum(z[1:3]), 0.01)"
        "; y[i] ~ dbern(step(z[i] + c)) for i in 1:3; t <- step(z[1] + c)",
        ALONE,
        shown=["t"],
        y=[1, 1, 0],
        w=0,
    ),
    "limits of every kind": case(
        "",
        "a ~ dunif(1, 3); b ~ dlogis(0, 1) T(1,); c ~ dlogis(0, 1) T(,-1); d ~ dnorm(a, 1) T(2,)"
        "; y ~ dnorm(a + b + c + d, 0.2)",
        y=5,
    ),
    "counts that are all zero": case(
        "", "r ~ dgamma(2, 1); d ~ dnorm(0, 1); y ~ dpois(r); w[i] ~ dpois(r + d) for i in 1:2", y=1, w=[0, 0]
    ),
    "states that must be one": case(
        "summed out",
        "q ~ dbeta(2, 2); z[1] ~ dbern(q); z[k] ~ dbern(q * z[k - 1]) for k in 2:5"
        "; y[k] ~ dbern(0.4 * z[k]) for k in 1:5",
        y=[0, 1, 0, 0, 0],
    ),
    "two plans in turn": case(
        "two plans",
        "q ~ dbeta(1, 1); z[i] ~ dbern(q) for i in 1:6; y[i] ~ dbin(0.2 * z[i], 2) for i in 1:6"
        "; r ~ dnorm(q, 9); w ~ dnorm(r + sum(z[1:2]), 1)",
        styles=[("states summed out", 1), ("slices", 1)],
        y=[0, 0, 1, 0, 0, 0],
        w=1,
    ),
    "censored count": case("", "r ~ dgamma(3, 1); n ~ dpois(r); y ~ dinterval(n, 2)", y=1),
    "gate": based("flipped with its children", "occupied sites", y=[0, 2, 1]),
    "selection": case(
        "flips with proposals",
        SWITCHED + "a ~ dnorm(0, 2); y[i] ~ dpois(exp(a + g * b * x[i])) for i in 1:4",
        y=[0, 1, 1, 3],
    ),
    "selection with a common chance": based("flips with proposals", "spike and slab", y=[0, 1, 2, 2]),
    "selection of a bounded coefficient": case(
        "drawn from its prior",
        "m ~ dnorm(0, 1); g ~ dbern(0.5); b ~ dnorm(m, 1) I(0,); y[i] ~ dnorm(g * b * x[i], 1) for i in 1:4",
        y=[-1, 0, 0.5, 0.5],
    ),
    "births": based("births", "unmarked animals", y=[3, 0]),
    "collapsed labels": based("collapsed", "topics", y=[1, 1, 3]),
    "collapsed labels that count twice": case(
        "collapsed",
        SHARES + "p[k] ~ dbeta(0.7, 0.7) for k in 1:2; y[i] ~ dbin(p[z[i] + 1], 3) for i in 1:3",
        ["FEWEST_SHARES"],
        y=[0, 3, 2],
    ),
    "regimes": based("summed out for the parameters", "regimes", y=[0, 3, 3, -1]),
    "values behind thresholds": based("on its side", "times to detection", y=[0, 1, 0]),
    "imputed covariate": case(
        "imputed covariates apart",
        "a ~ dnorm(0, 1); b ~ dnorm(1, 1); w[i] ~ dnorm(0, 1) for i in 1:3; y[i] ~ dnorm(a + b * w[i], 1) for i in 1:3",
        ["SMALL"],
        w=[np.nan, 0.3, -1],
        y=[2, 0, -1],
    ),
    "unseen animals": case(
        "by a series", "r ~ dgamma(3, 0.5); n ~ dpois(r); y[j] ~ dbin(0.3, n) for j in 1:2", y=[2, 1]
    ),
    "many unseen animals": case(
        "by a series", "r ~ dgamma(4, 0.02); n ~ dpois(r); y[j] ~ dbin(0.01, n) for j in 1:2", y=[2, 1]
    ),
    "thinned counts": based("by a series", "repeated counts", y=[[0, 2], [1, 1]]),
    "forward algorithm": based("forward algorithm", "small population", y=[1, 3, 1]),
    "population beyond its cap": based("forward algorithm", "small population", ["ROOM_SPAN"], y=[1, 2, 1]),
    "crowded population": case(
        "forward algorithm",
        POPULATION.replace("dbin(q, n[k - 1])", "dbin(q * exp(-n[k - 1] / 20), n[k - 1])"),
        ["MOST_COUNTS"],
        y=[3, 2, 1],
    ),
    "counts spread out": based("spread out", "large population", y=[2, 3, 2]),
    "forward algorithm with a gradient": case(
        "Hamiltonian",
        POPULATION.replace("dbin(0.4,", "dbin(p,") + "; p ~ dbeta(4, 6)",
        ["MOST_COUNTS", "MOST_FITTED"],
        y=[1, 3, 1],
    ),
    "particle filter": based("particle filter", "epidemic", y=[1, 0, 2]),
    "short steps": based("short steps", "small population", styles=[("plain updates", 1)], y=[1, 3, 1]),
    "limits in logs": based("restated in logs", "positive effects", y=[0, 3, 1]),
    "reflection": based("reflection", "positions", y=[1, 3]),
    "nonlinear series": based("standardised steps", "nonlinear series", y=[np.nan, 1, -1, 2, 0]),
    "ranking": based("standardised steps", "ranking", y=[1, 1, 1]),
    "moving limits": based("share of its range", "moving limits", y=0, y2=3),
    "multiplier": based("with its multiplier", "multiplied effects", y=[0, 3, 0]),
    "positive multiplier": case(
        "with its multiplier",
        BASES["multiplied effects"].lines.replace("dnorm(0.7, 1)", "dnorm(0, 1) T(0,)"),
        y=[0, 3, 0],
    ),
    "effects with many scales": based("then a normal draw", "local scales", ["FEW_SCALES"], y=[-2, 0, 3]),
    "effects under switches": based("then a normal draw", "biased studies", y=[-1, 3, 1]),
    "one-sided effects": based("then a normal draw", "frontier", y=[1, -2, 0]),
    "exponential effects": case(
        "then a normal draw", BASES["frontier"].lines.replace("dnorm(0, t) T(0,)", "dexp(t)"), ["SMALL"], y=[1, -2, 0]
    ),
    "dense regression": based("dense regression", "shrinkage", y=[2, 0, 2]),
    "dense regression, not centred": based("dense regression", "shrinkage, not centred", y=[2, 0, 2]),
    "wide regression": based("dense regression", "shrinkage", ["MOST_DENSE"], y=[2, 0, 2]),
    "lasso": based("Laplace priors as normals", "lasso", y=[2, 0, 1]),
    "centred columns": based("columns centred", "lasso", y=[2, 2, 1]),
    "rows in slices": case(
        "rows in slices",
        "m ~ dnorm(0, 1); t ~ dgamma(3, 3); u[i] ~ dnorm(0, t) for i in 1:3"
        "; y[i, j] ~ dbern(ilogit(m + u[i] * x[j])) for i in 1:3, j in 1:4",
        (*ALONE, "FEWEST_TO_SLICE"),
        y=[[0, 0, 1, 1], [1, 1, 1, 0], [0, 1, 1, 1]],
    ),
    "means under switches": case(
        "then a normal draw",
        BASES["biased studies"].lines.replace("2 * z", "b * z") + "; b ~ dunif(0, 4)",
        y=[-1, 3, 1],
    ),
    "screened jumps": case(
        "jumps screened", "a ~ dnorm(0, 1); b ~ dnorm(a * a, 4); y ~ dpois(exp(b / 2))", ["DEAR"], y=1
    ),
    "Hamiltonian that bounces": case(
        "Hamiltonian",
        "a ~ dnorm(0, 1) T(-0.5, 0.5); b[k] ~ dnorm(2 * a, 2) for k in 1:2; y ~ dpois(exp(a + b[1] - b[2]))",
        ALONE,
        y=3,
    ),
    "Hamiltonian with dear scales": based("Hamiltonian", "correlated effects", ["DEAR_ASSEMBLY"], y=[[0, 2], [2, 1]]),
    "full corner": based("carries the block", "random effects", ["LEAST_CORNER"], y=[-1, 0.5, 2, 1]),
    "products as matrices": based("products as matrices", "regression", ["FEWEST_PAIRS"], y=[0, 1, 3, 1, 2]),
    "pooled rows": based("rows pooled", "Wishart", ["MOST_PRODUCTS"], y=[[1, 1.5], [-1, -0.5]]),
    "chosen row": based("a chosen row", "topics", ["FEWEST_CATEGORIES"], y=[1, np.nan, 3]),
    "written-out statements": based("statements rolled", "logistic effects", [WRITTEN_OUT], y=[0, 3, 1, 3]),
    "tiles": case(
        "tiles",
        "a ~ dlogis(0, 1); y[i, j] ~ dbern(ilogit(a * x[i] + E[j])) for i in 1:4, j in 1:3",
        ["FEWEST_TO_TILE"],
        y=[[0, 1, 0], [1, 1, 0], [1, 1, 1], [1, 0, 1]],
    ),
    "record across draws": based("across draws", "innovations", ["SHALLOWEST"], y=[1, -1, 2]),
}


MODES = (
    "a ~ dnorm(0.3, 1); side <- step(a); b[k] ~ dnorm(12 * side, 1 + 8 * side) for k in 1:2"
    "; z ~ dbin(0.1 + 0.8 * side, 3); y ~ dnorm(0.01 * (b[1] + b[2]) + 0.1 * z, 1)"
)


def assert_right(verdict):
    assert verdict.outcome == "right", f"{verdict.outcome}: {verdict.detail}"


@pytest.mark.parametrize("name", CASES)
def test_path(name):
    path, sketch, lowered, styles = CASES[name]
    assert_right(verdict := judge(sketch, lowered, effort=EFFORT, styles=styles))
    assert any(path in met for met in verdict.paths), verdict.paths


def test_jumps_between_modes():
    with lowering(["FEW_PARAMETERS"]):  # so that z is not summed out, and must follow each jump
        assert_right(judge_default(sketched(MODES, y=0)))
