"""Each of the basic kinds of update keeps the joint distribution."""

import pytest
from geweke import worst_gap
from monte_carlo import LIMIT

from pybugs.algebra import Expr
from pybugs.analysis import conjugacy
from pybugs.moves import field

EFFECTS = "for (j in 1:12) { u[j] ~ dnorm(m, t) } m ~ dnorm(0, 2)  t ~ dgamma(4, 3)"

# name: the model, words that the plan must hold, and any overrides
CASES = {
    "normal": ("m ~ dnorm(1, 2)  for (i in 1:3) { y[i] ~ dnorm(2 * m, 0.5) }", "conjugate normal"),
    "bounded normal": ("m ~ dnorm(0, 2) T(0.5, 2)  y ~ dnorm(m, 2)", "conjugate normal"),
    "gamma": ("t ~ dgamma(0.7, 2)  for (i in 1:3) { y[i] ~ dpois(2 * t) }", "conjugate gamma"),
    "gamma plate": ("for (i in 1:4) { t[i] ~ dgamma(3, 2)  y[i] ~ dnorm(0, t[i]) }", "conjugate gamma"),
    "uniform sd": ("s ~ dunif(0, 2)  for (i in 1:3) { y[i] ~ dnorm(0, pow(s + 0, -2)) }", "conjugate gamma"),
    "beta": ("p ~ dbeta(0.6, 2)  y ~ dbin(p, 4)", "conjugate beta"),
    "dirichlet": ("p[1:3] ~ ddirch(a3[])  for (i in 1:3) { y[i] ~ dcat(p[]) }", "conjugate Dirichlet"),
    "wishart": ("W[1:2, 1:2] ~ dwish(I2[,], 5)  for (i in 1:2) { y[i, 1:2] ~ dmnorm(o[], W[,]) }", "conjugate Wishart"),
    "gaussian block": (
        "for (k in 1:3) { b[k] ~ dnorm(0, 1) } for (i in 1:4) { y[i] ~ dnorm(b[1] + b[2] * x[i] + b[3] * i, 0.2) }",
        "Gaussian block",
    ),
    "bounded block": (
        "a ~ dunif(-1, 2)  b ~ dnorm(0, 1) T(0,)  for (i in 1:4) { y[i] ~ dnorm(a + b * i, 0.2) }",
        "Gaussian block",
    ),
    "scale move": (EFFECTS + " for (j in 1:12) { y[j] ~ dnorm(u[j], 0.3) }", "carries the block"),
    "switches": (
        "for (k in 1:2) { g[k] ~ dbern(0.4)  b[k] ~ dnorm(1, 1) }"
        " for (i in 1:4) { y[i] ~ dnorm(b[1] + b[2] * x[i], 0.2 + g[1] + g[2] * i / 4) }",
        "(scale move); enumeration",
    ),
    "fitted block": (
        "a ~ dnorm(0, 1)  b ~ dgamma(3, 3)  for (i in 1:4) { y[i] ~ dbern(ilogit(a + b * x[i])) }",
        "fitted t proposal, in blocks of 2",
    ),
    "fitted lanes": ("for (i in 1:4) { a[i] ~ dlogis(x[i], 2)  y[i] ~ dpois(exp(a[i] / 3)) }", "fitted t proposal"),
    "hamiltonian": (EFFECTS + " for (j in 1:12) { y[j] ~ dbin(ilogit(u[j]), 2) }", "Hamiltonian"),
    "hamiltonian with walls": (
        "for (j in 1:12) { u[j] ~ dlogis(0, 2)  y[j] ~ dbern(ilogit(u[j] + c)) } c ~ dnorm(0, 1) T(-0.2,)",
        "Hamiltonian",
    ),
    "linchpin": (
        "a ~ dgamma(6, 3)  for (i in 1:3) { t[i] ~ dgamma(a, 2)  y[i] ~ dpois(t[i]) }",
        "integrated out, then a gamma",
    ),
    "beta linchpin": (
        "a ~ dgamma(6, 3)  for (i in 1:3) { p[i] ~ dbeta(a, 2)  y[i] ~ dbin(p[i], 3) }",
        "integrated out, then a beta",
    ),
    "summed states": (
        "q ~ dbeta(3, 2)  p ~ dbeta(3, 3)  for (i in 1:6) { z[i] ~ dbern(q)  y[i] ~ dbin(0.1 + 0.8 * z[i] * p, 2) }",
        "summed out",
    ),
    "hidden chain": (
        "q ~ dbeta(3, 2)  z[1] ~ dcat(a3[])"
        " for (t in 2:5) { for (k in 1:3) { w[t, k] <- 0.2 + q * equals(z[t - 1], k) }"
        " z[t] ~ dcat(w[t, ]) } for (t in 1:5) { y[t] ~ dnorm(z[t], 1) }",
        "summed out",
    ),
    "enumerated mixture": (
        "for (k in 1:2) { m[k] ~ dnorm(k, 1) } for (i in 1:3) { z[i] ~ dbern(0.3)  y[i] ~ dnorm(m[z[i] + 1], 1) }",
        "enumeration",
    ),
    "counts": ("for (i in 1:5) { n[i] ~ dpois(6)  y[i] ~ dnorm(n[i], 0.2) }", "random-walk Metropolis"),
    "count in a block": (
        "n ~ dpois(30)  a ~ dlogis(0, 2)  y ~ dnorm(a + n / 10, 1)",
        "fitted t proposal, in blocks of 2",
    ),
    "counts in a window": (
        "r ~ dgamma(24, 1.2)  for (i in 1:5) { n[i] ~ dpois(r) T(1,)  y[i] ~ dnorm(n[i], 0.03) }",
        "summed out over its likely values",
    ),
    "recursion": (
        "s ~ dgamma(8, 40)  h[1] ~ dnorm(0, 1)"
        " for (t in 2:70) { e[t] ~ dnorm(0, 1)  h[t] <- 0.8 * h[t - 1] + s * e[t] }"
        " for (k in 1:7) { y[k] ~ dnorm(h[10 * k], 0.5) }",
        "Gaussian block",
    ),
    "moving limits": (
        "a ~ dbeta(2, 2)  b ~ dbeta(3, 2)  c ~ dunif(-a * b, min(a, b)) T(-0.2,)  y ~ dnorm(a + 2 * c, 2)",
        "restated as a share of its range",
    ),
    "effects with many scales": (
        "for (i in 1:6) { s[i] ~ dunif(0.3, 2)  r[i] ~ dgamma(4, 4)  u[i, 1] ~ dnorm(1, r[i])"
        " u[i, 2] ~ dnorm(u[i, 1], 2)  y[i] ~ dnorm(u[i, 1] + s[i] * u[i, 2], 0.5) }",
        "integrated out, then a normal",
    ),
    "effects under switches": (
        "m ~ dnorm(0, 2)  t ~ dgamma(4, 3)  for (i in 1:4) { z[i] ~ dbern(0.4)  u[i] ~ dnorm(m, t * (1 + z[i]))"
        " w[i] ~ dnorm(1, t)  y[i] ~ dnorm(u[i] + z[i] * w[i], 0.5) }",
        "integrated out, then a normal",
    ),
    "nonlinear series": (
        "a ~ dnorm(0.5, 9)  t ~ dgamma(5, 4)  r ~ dgamma(5, 8)  h[1] ~ dnorm(0.5, 1) T(0,)"
        " for (k in 2:12) { h[k] ~ dnorm(a * sin(h[k - 1]), t) } for (k in 1:12) { y[k] ~ dnorm(h[k], r) }",
        "restated as standardised steps",
    ),
    "exponential effects": (
        "r ~ dgamma(6, 4)  t ~ dgamma(5, 5)  for (i in 1:12) { u[i] ~ dexp(r)  y[i] ~ dnorm(1 - u[i], t) }",
        "integrated out, then a normal",
    ),
    "effects with a ceiling": (
        "m ~ dnorm(0, 2)  t ~ dgamma(5, 5)  for (i in 1:12) { u[i] ~ dnorm(m, t) T(, 0.3)  y[i] ~ dnorm(u[i], 0.5) }",
        "integrated out, then a normal",
    ),
    "redundant multiplier": (
        EFFECTS + " c ~ dunif(0, 2)  for (j in 1:12) { y[j] ~ dbern(ilogit(c * u[j])) }",
        "restated with its multiplier",
    ),
    "multiplier of either sign": (
        EFFECTS + " c ~ dnorm(0.3, 2)  for (j in 1:12) { y[j] ~ dbern(ilogit(c * u[j])) }",
        "restated with its multiplier",
    ),
    "shared effects": (
        "t ~ dgamma(4, 2)  c ~ dlnorm(0, 9)  for (j in 1:5) { u[j] ~ dnorm(0, t)  for (k in 1:2) {"
        " w[j, k] ~ dnorm(0, t)  y[j, k] ~ dbern(ilogit(w[j, k] + u[j] * pow(c, 2 * k - 3))) } }",
        "restated with its multiplier",
    ),
    "free orientation": (
        "for (i in 1:6) { for (k in 1:2) { p[i, k] ~ dnorm(0, 1) } }"
        " for (i in 1:5) { y[i] ~ dnorm(inprod(p[i, ], p[i + 1, ]) + equals(i, 5) * p[6, 1], 0.3) }",
        "random reflection",
    ),
    "hamiltonian in a box": (
        "c ~ dnorm(0, 1)  for (j in 1:12) { u[j] ~ dunif(-1, 2)  y[j] ~ dbern(ilogit(u[j] + c)) }",
        "Hamiltonian",
    ),
    "slice": (EFFECTS + " y ~ dnorm(u[1] + u[2], 0.3)  n ~ dpois(3 * t)", "slice", {"u": "slice", "t": "slice"}),
    "count slice": ("n ~ dpois(9)  y ~ dnorm(n, 0.1)", "slice", {"n": "slice"}),
    "metropolis": (
        "a ~ dnorm(0, 1)  t ~ dgamma(3, 2)  y ~ dnorm(a, t)",
        "random-walk",
        {"a": "metropolis", "t": "metropolis"},
    ),
    "nuts": (EFFECTS + " for (j in 1:12) { y[j] ~ dbern(ilogit(u[j])) }", "NUTS", dict.fromkeys("umt", "nuts")),
}
pytestmark = pytest.mark.filterwarnings("ignore::pybugs.errors.BugsWarning")


@pytest.mark.parametrize("name", CASES)
def test_update_keeps_the_joint_distribution(name):
    assert worst_gap(*CASES[name]) < LIMIT


def test_a_scale_move_without_its_jacobian_is_caught(monkeypatch):
    right = field.Field.log_density

    def wrong(self, terms, scales):
        graph = terms.graph
        return (Expr.of(graph, right(self, terms, scales)) + 0.1 * Expr.of(graph, self.penalty)).nodes(graph)

    monkeypatch.setattr(field.Field, "log_density", wrong)
    assert worst_gap(*CASES["hamiltonian"]) > LIMIT


def test_a_conjugate_draw_with_a_wrong_count_is_caught(monkeypatch):
    right = conjugacy._LOGIT_BETA
    monkeypatch.setattr(conjugacy, "_LOGIT_BETA", lambda a, b, graph: right(a, b + 0.1, graph=graph))
    assert worst_gap(*CASES["beta"]) > LIMIT
