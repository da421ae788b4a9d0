"""The structures that features are added to. Between them they reach every kind of move and rewrite.

Variables whose names begin with y are observed, and get simulated data. The data are few and the priors firm, so that
likelihood weighting keeps enough of its particles. `lowered` are the thresholds that a structure usually needs lowered.
"""

from typing import NamedTuple

CONSTANTS = {
    "x": [-1.0, -0.3, 0.4, 1.2, 0.1, 0.7],
    "E": [1.3, 0.7, 2.1, 0.6, 1.9, 1.1],
    "alpha": [1.0, 2.0, 1.5],
    "R": [[3.0, 1.0], [1.0, 4.0]],
    "unit": [[1.0, 0.0], [0.0, 1.0]],
    "origin": [0.0, 0.0],
    "X": [[1.0, -0.5, 0.3], [0.2, 1.0, -1.0], [0.7, 0.6, 0.5]],
    "Z": [[1.0, 0.5, 0.9, 1.2], [0.2, 1.0, 1.4, 0.1], [0.7, 0.6, 0.5, -0.3]],
}
BLOCKS = ("thresholds.SMALL", "thresholds.TINY_HIERARCHY")
POPULATION = (
    "q ~ dbeta(4, 3); r ~ dgamma(6, 3); n[1] ~ dpois(4); s[k] ~ dbin(q, n[k - 1]) for k in 2:3"
    "; g[k] ~ dpois(r) for k in 2:3; n[k] <- s[k] + g[k] for k in 2:3; y[k] ~ dbin(0.4, n[k]) for k in 1:3"
)
SHRUNK = "; y[i] ~ dbin(ilogit(inprod(b[1:3], X[i, 1:3])), 2) for i in 1:3"


class Base(NamedTuple):
    lines: str
    lowered: tuple = ()


BASES = {
    "normal sample": Base("m ~ dnorm(1, 1); t ~ dgamma(3, 3); y[i] ~ dnorm(m, t) for i in 1:4"),
    "regression": Base(
        "a ~ dnorm(0, 1); b[k] ~ dnorm(0.5, 2) for k in 1:2"
        "; y[i] ~ dnorm(a + b[1] * x[i] + b[2] * E[i], 0.6) for i in 1:5"
    ),
    "random effects": Base(
        "m ~ dnorm(0, 0.5); s ~ dunif(0, 3); u[j] ~ dnorm(m, 1 / (s * s)) for j in 1:4"
        "; y[j] ~ dnorm(u[j], 0.4) for j in 1:4"
    ),
    "crossed effects": Base(
        "t ~ dgamma(2, 2); u[j] ~ dnorm(0, t) for j in 1:3; v[k] ~ dnorm(0, 1) for k in 1:2"
        "; y[j, k] ~ dnorm(u[j] + v[k], 0.3) for j in 1:3, k in 1:2"
    ),
    "local scales": Base(
        "m ~ dnorm(0, 2); s[j] ~ dlnorm(0, 3) for j in 1:3; u[j] ~ dnorm(0, pow(s[j], -2)) for j in 1:3"
        "; y[j] ~ dnorm(m + u[j], 0.5) for j in 1:3",
        BLOCKS,
    ),
    "heavy tails": Base("m ~ dt(0, 1, 4); u[j] ~ dt(m, 2, 5) for j in 1:3; y[j] ~ dnorm(u[j], 0.5) for j in 1:3"),
    "factor": Base(
        "b ~ dnorm(1, 3); f[i] ~ dnorm(0, 1) for i in 1:3; y[i] ~ dnorm(f[i], 0.7) for i in 1:3"
        "; y2[i] ~ dnorm(b * f[i], 0.5) for i in 1:3"
    ),
    "random walk": Base(
        "t ~ dgamma(3, 2); h[1] ~ dnorm(0, 1); h[k] ~ dnorm(h[k - 1], t) for k in 2:5"
        "; y[k] ~ dnorm(h[k], 0.3) for k in 1:5"
    ),
    "innovations": Base(
        "s ~ dgamma(4, 6); h[1] ~ dnorm(0, 1); e[k] ~ dnorm(0, 1) for k in 2:9"
        "; h[k] <- 0.8 * h[k - 1] + s * e[k] for k in 2:9; y[k] ~ dnorm(h[3 * k], 0.8) for k in 1:3",
        ("thresholds.LONG",),
    ),
    "long recursion": Base(
        "r ~ dbeta(4, 3); h[1] ~ dnorm(0, 1); e[k] ~ dlogis(0, 3) for k in 2:6"
        "; h[k] <- 3 * ilogit(r * h[k - 1] + e[k]) - 1 for k in 2:6; y[k] ~ dnorm(h[2 * k], 2) for k in 1:3",
        ("thresholds.DEEP", "thresholds.ENTANGLED"),
    ),
    "rate ratio": Base("r ~ dgamma(3, 1); g ~ dgamma(2, 2); y ~ dpois(r); y2[i] ~ dpois(r * g * E[i]) for i in 1:2"),
    "rate difference": Base("r ~ dgamma(3, 2); d ~ dnorm(0, 1); y ~ dpois(r); y2[i] ~ dpois(r + d) for i in 1:2"),
    "proportions": Base(
        "q ~ dbeta(0.8, 1.5); p[j] ~ dbeta(2, 2) for j in 1:2; y ~ dbin(q, 4); y2[j] ~ dbin(p[j], 3) for j in 1:2"
    ),
    "gamma hierarchy": Base(
        "a ~ dgamma(4, 2); r[i] ~ dgamma(a, 1.5) for i in 1:3; y[i] ~ dpois(r[i] * E[i]) for i in 1:3"
    ),
    "beta hierarchy": Base("a ~ dgamma(3, 1.5); p[i] ~ dbeta(a, 2) for i in 1:3; y[i] ~ dbin(p[i], 3) for i in 1:3"),
    "Dirichlet": Base(
        "p[1:3] ~ ddirch(alpha[1:3]); r ~ dgamma(3, 1); y[1:3] ~ dmulti(p[1:3], 4); y2 ~ dcat(p[1:3]); y3 ~ dpois(r)"
    ),
    "Dirichlet hierarchy": Base(
        "a ~ dgamma(3, 2); w[1] <- 0.3 + a; w[2] <- 1; w[3] <- 0.3 + 2 * a; p[j, 1:3] ~ ddirch(w[1:3]) for j in 1:2"
        "; y[j, 1:3] ~ dmulti(p[j, 1:3], 4) for j in 1:2"
    ),
    "Wishart": Base(
        "W[1:2, 1:2] ~ dwish(R[1:2, 1:2], 4); m[k] ~ dnorm(0, 2) for k in 1:2"
        "; y[i, 1:2] ~ dmnorm(m[1:2], W[1:2, 1:2]) for i in 1:2"
    ),
    "correlated effects": Base(
        "W[1:2, 1:2] ~ dwish(R[1:2, 1:2], 5); m ~ dnorm(0, 2)"
        "; u[j, 1:2] ~ dmnorm(origin[1:2], W[1:2, 1:2]) for j in 1:2"
        "; y[j, k] ~ dbin(ilogit(m + u[j, k]), 2) for j in 1:2, k in 1:2",
        BLOCKS,
    ),
    "logistic": Base("a ~ dnorm(0, 1); b ~ dlogis(0.5, 2); y[i] ~ dbin(ilogit(a + b * x[i]), 2) for i in 1:4"),
    "logistic effects": Base(
        "m ~ dnorm(0, 1); t ~ dgamma(3, 3); u[j] ~ dnorm(m, t) for j in 1:4; y[j] ~ dbin(ilogit(u[j]), 3) for j in 1:4",
        BLOCKS,
    ),
    "log-linear": Base(
        "a ~ dnorm(0, 2); u[j] ~ ddexp(0, 3) for j in 1:3; b ~ dnorm(0, 3)"
        "; y[j] ~ dpois(exp(a + u[j] + b * x[j])) for j in 1:3",
        BLOCKS,
    ),
    "subjects": Base(
        "c ~ dlnorm(0.6, 6); a[j] ~ dnorm(1, 2) T(0,) for j in 1:3; b[j] ~ dnorm(0, 1) T(-2, 2) for j in 1:3"
        "; y[j] ~ dpois(c * a[j] * ilogit(b[j])) for j in 1:3",
        BLOCKS,
    ),
    "separate subjects": Base(
        "a[j] ~ dlnorm(0, 3) for j in 1:2; b[j] ~ dnorm(0, 1) for j in 1:2"
        "; y[j, k] ~ dpois(a[j] + exp(b[j] * x[k])) for j in 1:2, k in 1:2"
    ),
    "probit": Base("b ~ dnorm(0, 1); z[i] ~ dnorm(b * E[i], 1) for i in 1:3; y[i] ~ dbern(step(z[i])) for i in 1:3"),
    "ordered means": Base(
        "a ~ dnorm(0, 1); b ~ dnorm(0.5, 1) T(a,); y ~ dnorm(a, 1); y2[i] ~ dbern(phi(b - a)) for i in 1:2"
    ),
    "uniform errors": Base("m ~ dnorm(0, 1); w ~ dgamma(6, 3); y[i] ~ dunif(m - w, m + w) for i in 1:2"),
    "survival": Base(
        "v ~ dgamma(8, 6); r ~ dgamma(3, 4); y[i] ~ dweib(v, r) for i in 1:2; late ~ dweib(v, r) I(0.4,)"
        "; seen ~ dweib(v, r); y2 ~ dinterval(seen, 1)"
    ),
    "selection": Base(
        "g[k] ~ dbern(0.4) for k in 1:2; b[k] ~ dnorm(1, 0.7) for k in 1:2"
        "; y[i] ~ dnorm(g[1] * b[1] + g[2] * b[2] * x[i], 0.7) for i in 1:4"
    ),
    "mixture": Base(
        "q ~ dbeta(2, 3); m[k] ~ dnorm(k, 1) for k in 1:2; z[i] ~ dbern(q) for i in 1:4"
        "; y[i] ~ dnorm(m[z[i] + 1], 0.7) for i in 1:4"
    ),
    "classes": Base(
        "p[1:3] ~ ddirch(alpha[1:3]); r[k] ~ dgamma(2 * k, 2) for k in 1:3; z[i] ~ dcat(p[1:3]) for i in 1:3"
        "; y[i] ~ dpois(r[z[i]]) for i in 1:3"
    ),
    "occupancy": Base(
        "q ~ dbeta(3, 2); p ~ dbeta(2, 2); z[i] ~ dbern(q) for i in 1:6; y[i] ~ dbin(z[i] * p, 2) for i in 1:6"
    ),
    "recapture": Base(
        "q ~ dbeta(4, 2); p ~ dbeta(3, 3); z[1] ~ dbern(q); z[k] ~ dbern(q * z[k - 1]) for k in 2:5"
        "; y[k] ~ dbern(p * z[k]) for k in 1:5"
    ),
    "hidden chain": Base(
        "q ~ dbeta(3, 2); z[1] ~ dcat(alpha[1:3]); w[k, j] <- 0.2 + q * equals(z[k - 1], j) for k in 2:4, j in 1:3"
        "; z[k] ~ dcat(w[k, 1:3]) for k in 2:4; y[k] ~ dnorm(z[k], 1) for k in 1:4"
    ),
    "abundance": Base(
        "r ~ dgamma(6, 1.5); p ~ dbeta(4, 4); n[i] ~ dpois(r) for i in 1:3; y[i] ~ dbin(p, n[i]) for i in 1:3",
        ("thresholds.MOST_COUNTS",),
    ),
    "abundance at the window's edge": Base(
        "r ~ dgamma(20, 1); n[i] ~ dpois(r) for i in 1:2; y[i] ~ dbern(1 - pow(0.96, n[i])) for i in 1:2",
        ("thresholds.MOST_COUNTS",),
    ),
    "abundance of zero or many": Base(
        "q ~ dbeta(2, 2); z[i] ~ dbern(q) for i in 1:4; n[i] ~ dpois(50 * z[i]) for i in 1:4"
        "; y[i] ~ dbin(0.015, n[i]) for i in 1:4",
        ("thresholds.MOST_COUNTS",),
    ),
    "population size": Base("p ~ dbeta(5, 5); n ~ dpois(8); y[i] ~ dbin(p, n) for i in 1:2"),
    "measured counts": Base(
        "r ~ dgamma(8, 2); n[i] ~ dpois(r) for i in 1:3; y[i] ~ dnorm(n[i], 0.2) for i in 1:3",
        ("thresholds.MOST_COUNTS",),
    ),
    "latent table": Base(
        "p[1:3] ~ ddirch(alpha[1:3]); q ~ dbeta(3, 3); n[1:3] ~ dmulti(p[1:3], 5); y[k] ~ dbin(q, n[k]) for k in 1:2"
    ),
    "repeated counts": Base(
        "r ~ dgamma(6, 1); q ~ dbeta(4, 2); m[i] ~ dpois(r) for i in 1:2"
        "; n[i, j] ~ dbin(q, m[i]) for i in 1:2, j in 1:2"
        "; y[i, j] ~ dbin(0.3, n[i, j]) for i in 1:2, j in 1:2"
    ),
    "small population": Base(POPULATION, ("thresholds.MOST_COUNTS",)),
    "large population": Base(POPULATION, ("thresholds.MOST_COUNTS", "LARGEST_SEEN", "LEAST_SEEN")),
    "epidemic": Base(
        "b ~ dgamma(4, 8); q ~ dbeta(3, 5); S[1] <- 40; I[1] <- 2; c[k] ~ dbin(1 - exp(-b * I[k - 1] / 25), S[k - 1])"
        " for k in 2:4; d[k] ~ dbin(q, I[k - 1]) for k in 2:4; S[k] <- S[k - 1] - c[k] for k in 2:4"
        "; I[k] <- I[k - 1] + c[k] - d[k] for k in 2:4; y[k] ~ dbin(0.5, c[k + 1]) for k in 1:3",
        ("LONG_MEMORY", "thresholds.MOST_COUNTS"),
    ),
    "occupied sites": Base(
        "r ~ dgamma(8, 2); z[i] ~ dbern(0.6) for i in 1:3; n[i] ~ dpois(r * z[i]) for i in 1:3"
        "; y[i] ~ dnorm(n[i], 0.15) for i in 1:3"
    ),
    "spike and slab": Base(
        "q ~ dbeta(2, 2); a ~ dnorm(0, 3); g[k] ~ dbern(q) for k in 1:2; b[k] ~ dnorm(0, 20 - 18 * g[k]) for k in 1:2"
        "; y[i] ~ dbin(ilogit(a + b[1] * x[i] + b[2] * E[i]), 2) for i in 1:4"
    ),
    "unmarked animals": Base(
        "q ~ dbeta(2, 2); r ~ dgamma(4, 3); z[i] ~ dbern(q) for i in 1:4; s[i] ~ dnorm(1.5, 1) for i in 1:4"
        "; h[i, j] <- r * z[i] * exp(-pow(s[i] - j, 2)) for i in 1:4, j in 1:2"
        "; y[j] ~ dpois(0.2 + sum(h[1:4, j])) for j in 1:2",
        ("units.FEWEST_SHARING",),
    ),
    "topics": Base(
        "q ~ dbeta(2, 2); w[1] <- q; w[2] <- 1 - q; f[k, 1:3] ~ ddirch(alpha[1:3]) for k in 1:2"
        "; z[i] ~ dcat(w[1:2]) for i in 1:3; y[i] ~ dcat(f[z[i], 1:3]) for i in 1:3",
        ("FEWEST_SHARES",),
    ),
    "raters": Base(
        "a ~ dgamma(6, 3); p[k] ~ dbeta(k, 3 - k) for k in 1:2; q[i] ~ dbeta(2, 2) for i in 1:3"
        "; z[i] ~ dbern(q[i]) for i in 1:3; y[i] ~ dbin(p[z[i] + 1], 2) for i in 1:3"
        "; y2[i] ~ dpois(a + z[i]) for i in 1:2",
        ("FEWEST_SHARES",),
    ),
    "regimes": Base(
        "q ~ dbeta(3, 2); m ~ dnorm(1, 2); z[1] ~ dbern(0.5); z[k] ~ dbern(0.2 + 0.7 * q * z[k - 1]) for k in 2:4"
        "; h[1] ~ dnorm(0, 1); h[k] ~ dnorm(0.5 * h[k - 1] + m * z[k], 2) for k in 2:4"
        "; y[k] ~ dnorm(h[k], 0.4) for k in 1:4",
        ("thresholds.SMALL",),
    ),
    "nonlinear series": Base(
        "t ~ dgamma(4, 2); r ~ dbeta(3, 2); h[1] ~ dnorm(0, 1)"
        "; h[k] ~ dnorm(3 * r * ilogit(h[k - 1]) - 1, t) for k in 2:5"
        "; y[k] ~ dnorm(h[k], 0.4) for k in 2:5",
        ("thresholds.LONG",),
    ),
    "smooth trend": Base(
        "s ~ dgamma(4, 12); d[1] ~ dnorm(0, 9); h[1] ~ dnorm(0, 1); e[k] ~ dnorm(0, 1) for k in 2:8"
        "; d[k] <- d[k - 1] + s * e[k] for k in 2:8; h[k] <- h[k - 1] + d[k] for k in 2:8"
        "; y[k] ~ dnorm(h[k], 0.05) for k in 1:8",
        ("thresholds.LONG",),
    ),
    "ranking": Base(
        "t ~ dgamma(4, 2); m ~ dnorm(0.5, 2); z[i] ~ dnorm(m * i, t) for i in 1:4"
        "; y[i] ~ dbern(step(z[i + 1] - z[i])) for i in 1:3",
        ("thresholds.SMALL",),
    ),
    "moving limits": Base(
        "a ~ dbeta(3, 2); b ~ dgamma(4, 3); c ~ dunif(-a, b); y ~ dnorm(a + c, 1); y2 ~ dpois(0.5 + b * exp(c / 2))"
    ),
    "multiplied effects": Base(
        "t ~ dgamma(3, 3); b ~ dnorm(0.7, 1); u[j] ~ dnorm(0, t) for j in 1:3"
        "; y[j] ~ dbin(ilogit(x[j] + b * u[j]), 3) for j in 1:3"
    ),
    "frontier": Base(
        "m ~ dnorm(0, 1); t ~ dgamma(3, 3); u[i] ~ dnorm(0, t) T(0,) for i in 1:3"
        "; y[i] ~ dnorm(m - u[i], 0.7) for i in 1:3",
        ("thresholds.SMALL",),
    ),
    "positive effects": Base(
        "m ~ dnorm(0, 1); t ~ dgamma(3, 3); u[j] ~ dnorm(0, t) T(0,) for j in 1:3"
        "; y[j] ~ dbin(ilogit(m + u[j]), 3) for j in 1:3",
        BLOCKS,
    ),
    "positions": Base(
        "t ~ dgamma(4, 4); s[i, k] ~ dnorm(0, t) for i in 1:3, k in 1:2"
        "; y[i] ~ dnorm(sqrt(pow(s[i, 1] - s[3, 1], 2) + pow(s[i, 2] - s[3, 2], 2)), 1) for i in 1:2",
        BLOCKS,
    ),
    "biased studies": Base(
        "m ~ dnorm(0, 1); t ~ dgamma(3, 3); z[i] ~ dbern(0.4) for i in 1:3; u[i] ~ dnorm(m + 2 * z[i], t) for i in 1:3"
        "; y[i] ~ dnorm(u[i], 0.6) for i in 1:3"
    ),
    "times to detection": Base(
        "r ~ dgamma(3, 3); z[i] ~ dbern(0.6) for i in 1:3; t[i] ~ dweib(1.5, r) for i in 1:3"
        "; y[i] ~ dbern(0.1 + 0.8 * z[i] * step(E[i] - t[i])) for i in 1:3"
    ),
    "shrinkage": Base(
        "t ~ dgamma(3, 3); s[j] ~ dgamma(3, 2) for j in 1:3; b[j] ~ dnorm(0, t * s[j]) for j in 1:3" + SHRUNK,
        ("thresholds.WIDE",),
    ),
    "lasso": Base(
        "t ~ dgamma(6, 3); a ~ dnorm(0.5, 1); b[j] ~ ddexp(0, t) for j in 1:4"
        "; y[i] ~ dbin(ilogit(a + inprod(b[1:4], Z[i, 1:4])), 2) for i in 1:3",
        ("thresholds.WIDE",),
    ),
    "shrinkage, not centred": Base(
        "t ~ dlnorm(0, 4); s[j] ~ dnorm(0, 1) T(0,) for j in 1:3; w[j] ~ dnorm(0, 1) for j in 1:3"
        "; b[j] <- t * s[j] * w[j] for j in 1:3" + SHRUNK,
        ("thresholds.WIDE",),
    ),
}
