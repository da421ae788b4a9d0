"""NIMBLE's model language, against SciPy and NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, stats

import pybugs
from pybugs.errors import BugsError, collecting_warnings
from pybugs.library.registry import FUNCTIONS

pytestmark = pytest.mark.filterwarnings("ignore::pybugs.errors.BugsWarning")

A = np.array([[2, 0.5, 0.1], [0.5, 1, 0.3], [0.1, 0.3, 1.5]])
W = np.array([[1.5, 0.2, 0.1], [0.2, 2, 0.4], [0.1, 0.4, 1]])
U, INVERSE = linalg.cholesky(A), linalg.inv(A)
M, Z = np.array([0.1, 0.5, -0.2]), np.array([0.2, 0.5, 0.7])
# NIMBLE ignores what lies below the diagonal of a Cholesky factor.
DATA = {"A": A, "U": U + np.tri(3, k=-1), "m": M, "z": Z, "X": [[1, 2, 3], [4, 5, 6]], "k": 2}


def nimble(body, **data):
    return pybugs.loads(f"code <- nimbleCode({{\n{body}\n}})", DATA | data)


def value_of(body, name="v", **data):
    return nimble(f"{body}\nidle ~ dnorm(0, 1)", **data).sample(1, burnin=0, monitor=name)[name][0, 0]


@pytest.mark.parametrize(
    ("call", "x", "law"),
    [
        ("dnorm(0.2, sd = 2)", 0.4, stats.norm(0.2, 2)),
        ("dnorm(var = 4, 1)", 0.4, stats.norm(1, 2)),
        ("dnorm(tau = 4, mean = 1)", 0.4, stats.norm(1, 0.5)),
        ("dnorm(1, 4)", 0.4, stats.norm(1, 0.5)),
        ("dbeta(mean = 0.3, sd = 0.1)", 0.4, stats.beta(6, 14)),
        ("ddexp(1, scale = 2)", 0.4, stats.laplace(1, 2)),
        ("ddexp(1, var = 18)", 0.4, stats.laplace(1, 3)),
        ("dlaplace(1, 4)", 0.4, stats.laplace(1, 0.25)),
        ("dexp(scale = 3)", 0.4, stats.expon(scale=3)),
        ("dgamma(2, scale = 3)", 0.4, stats.gamma(2, scale=3)),
        ("dgamma(rate = 2, 3)", 0.4, stats.gamma(3, scale=0.5)),
        ("dgamma(mean = 6, sd = 3)", 0.4, stats.gamma(4, scale=1.5)),
        ("dinvgamma(2, rate = 4)", 0.4, stats.invgamma(2, scale=0.25)),
        ("dlnorm(0, sd = 2)", 0.4, stats.lognorm(2)),
        ("dlnorm(meanlog = 0, varlog = 4)", 0.4, stats.lognorm(2)),
        ("dlogis(1, scale = 2)", 0.4, stats.logistic(1, 2)),
        ("dt(1, sigma = 2, df = 3)", 0.4, stats.t(3, 1, 2)),
        ("dt(1, sigma2 = 4, df = 3)", 0.4, stats.t(3, 1, 2)),
        ("dunif(mean = 0, sd = 2)", 0.4, stats.uniform(-(12**0.5), 48**0.5)),
        ("dweib(2, scale = 3)", 0.4, stats.weibull_min(2, scale=3)),
        ("dweibull(2, rate = 4)", 0.4, stats.weibull_min(2, scale=0.25)),
        ("dbinom(size = 7L, prob = 0.3)", 2, stats.binom(7, 0.3)),
        ("dnbinom(size = 7, 0.3)", 2, stats.nbinom(7, 0.3)),
        ("T(dnorm(0, sd = 2), 0, )", 0.4, stats.halfnorm(scale=2)),
        ("T(dnorm(0, sd = 2), -Inf, 1)", 0.4, stats.truncnorm(-np.inf, 0.5, scale=2)),
        ("I(nimble::dnorm(0, 1), lower = 0, upper = 1)", 0.4, stats.truncnorm(0, 1)),
        ("dmultinom(size = 4, prob = z[1:3])", [1, 0, 3], stats.multinomial(4, Z / Z.sum())),
        ("dmnorm(m[1:3], cov = A[1:3, 1:3])", Z, stats.multivariate_normal(M, A)),
        ("dmnorm(m[], cholesky = U[, ], prec_param = 0)", Z, stats.multivariate_normal(M, A)),
        ("dmnorm(m[], cholesky = U[, ], prec_param = TRUE)", Z, stats.multivariate_normal(M, INVERSE)),
        ("dmvt(m[], A[, ], 4)", Z, stats.multivariate_t(M, INVERSE, 4)),
        ("dmvt(m[], scale = A[, ], df = 4)", Z, stats.multivariate_t(M, A, 4)),
        ("dmvt(m[], cholesky = U[, ], df = 4, prec_param = 0)", Z, stats.multivariate_t(M, A, 4)),
        ("dwishart(A[, ], 5)", W, stats.wishart(5, INVERSE)),
        ("dwish(S = A[, ], df = 5)", W, stats.wishart(5, A)),
        ("dwish(cholesky = U[, ], df = 5, scale_param = 1)", W, stats.wishart(5, A)),
        ("dinvwish(R = A[, ], df = 5)", W, stats.invwishart(5, INVERSE)),
        ("dinvwish(cholesky = U[, ], df = 5, scale_param = 1)", W, stats.invwishart(5, A)),
        ("dOcc_s(probDetect = 0.5, probOcc = 0.8)", [1, 0, 0], stats.bernoulli(0.1)),
    ],
)
def test_parameterisations(call, x, law):
    at = 1 if call.startswith("dOcc") else x
    expected = law.logpmf(at) if hasattr(law, "logpmf") else law.logpdf(at)
    assert_allclose(value_of(f"x ~ {call}", "deviance", x=x), -2 * expected)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("dnorm(1, 0, 2)", stats.norm(0, 2).pdf(1)),
        ("dnorm(1, 0, 2, log = T)", stats.norm(0, 2).logpdf(1)),
        ("pnorm(1)", stats.norm.cdf(1)),
        ("pnorm(30, lower.tail = FALSE, log.p = TRUE)", stats.norm.logsf(30)),
        ("qnorm(0.2, 1, 2, lower.tail = FALSE)", stats.norm(1, 2).isf(0.2)),
        ("plogis(1, 2, 3)", stats.logistic(2, 3).cdf(1)),
        ("dbinom(2, 7, 0.3)", stats.binom(7, 0.3).pmf(2)),
        ("pweibull(1, 2, 3)", stats.weibull_min(2, scale=3).cdf(1)),
        ("pgamma(1, 2, scale = 3)", stats.gamma(2, scale=3).cdf(1)),
        ("pt(1, 3)", stats.t(3).cdf(1)),
        ("c(round(2.5), round(-3.5), floor(-1.5), ceiling(1.2), cube(2), expit(0))", [2, -4, -2, 2, 8, 0.5]),
        ("c(var(z), any(z > 0.6), all(z > 0.6), pmin(m, z))", [Z.var(ddof=1), 1, 0, *np.minimum(M, Z)]),
        ("chol(A)", U),
        ("solve(A, m)", INVERSE @ M),
        ("backsolve(U, A)", linalg.solve(U, A)),
        ("forwardsolve(t(U), m)", linalg.solve(U.T, M)),
        ("diag(z) + diag(3) + identityMatrix(d = 3)", np.diag(Z + 2)),
        ("diag(A)", A.diagonal()),
        ("stick_breaking(z)", [0.2, 0.4, 0.28, 0.12]),
        ("c(rep(1:2, each = 2), rep(1:2, length.out = 3), rep(7, 2))", [1, 1, 2, 2, 1, 2, 1, 7, 7]),
        ("c(seq(1, 2, length.out = 3), seq(1, 6, by = 2), seq(2, 1))", [1, 1.5, 2, 1, 3, 5, 2, 1]),
        ("matrix(1:6, nrow = 2)", [[1, 3, 5], [2, 4, 6]]),
        ("(X %*% m)[2, 1]", M @ [4, 5, 6]),
        ("(X %*% m)[, 1]", np.array(DATA["X"]) @ M),
        ("(m %*% A)[1, 2:3]", (M @ A)[1:]),
        ("(m %*% z)[1, 1]", M @ Z),
        ("dim(X[1, 1:3, drop = FALSE])", [1, 3]),
        ("2 * 1:3", [2, 4, 6]),
    ],
)
def test_functions_are_rs(formula, expected):
    assert_allclose(value_of(f"v <- {formula}"), expected, atol=1e-14)


def test_subscripts_on_an_expression_follow_a_loop():
    assert_allclose(value_of("for (i in 1:2) v[i] <- (i * X[, ] %*% m[])[i, 1]"), [1, 2] * (DATA["X"] @ M))


def test_the_same_call_has_a_precision_in_jags_and_an_sd_in_nimble():
    def probability(more, **options):
        model = pybugs.loads(f"model{{ v <- pnorm(1, 0, 4); {more} }}", **options)
        return model.sample(1, burnin=0, monitor="v")["v"][0, 0]

    assert_allclose(probability("x ~ dnorm(0, sd = 1); r <- rep(round(x), 2)"), stats.norm.cdf(0.25))
    assert_allclose(probability("x ~ dnorm(0, 1)"), stats.norm.cdf(2))
    assert_allclose(probability("x ~ dnorm(0, sd = 1)", dialect="jags"), stats.norm.cdf(2))
    with pytest.warns(pybugs.BugsWarning, match=r"read as NIMBLE, where pnorm is R's pnorm\(q, mean, sd,"):
        assert_allclose(probability("x ~ dnorm(0, sd = 1)"), stats.norm.cdf(0.25))
    with pytest.raises(BugsError, match="more than one valid reading"):
        probability("x ~ dnorm(0, sd = 1); y = 2")


def test_a_range_is_read_as_in_bugs_with_a_word_only_where_nimble_would_refuse():
    for body, notes in (("for (i in 1:k+1) v[i] <- i", 0), ("v[1:k+1] <- z[] / z[] * 1:3", 1)):
        with collecting_warnings() as said:
            assert_allclose(value_of(body), [1, 2, 3])
        assert sum("is read as 1:(k+1)" in str(each) for each in said) == notes


def test_car_normal_does_not_sum_to_zero_in_nimble():
    body = "s[1:3] ~ car.normal(adj[], w[], num[], 1); for (i in 1:3) y[i] ~ dnorm(s[i], 1.0E6)"
    levels = nimble(body, adj=[2, 1, 3, 2], w=[1] * 4, num=[1, 2, 1], y=[5] * 3).sample(50, burnin=200, seed=1)["s"]
    assert_allclose(levels, 5, atol=0.01)


def test_a_negative_sd_is_impossible():
    draws = nimble("s ~ dunif(-1, 1); y ~ dnorm(0, sd = s)", y=0.3).sample(500, seed=1)["s"]
    assert draws.min() > 0


def test_a_named_scale_gets_the_same_updates_as_a_precision():
    body = "s ~ dunif(0, 9); v ~ dinvgamma(1, 1); for (i in 1:3) {{ u[i] ~ dnorm(0, {}); z[i] ~ dnorm(u[i], {}) }}"
    named, plain = (nimble(body.format(*each)) for each in (("sd = s", "var = v"), ("pow(s, -2)", "1 / v")))
    assert np.array_equal(*(model.sample(20, burnin=20, seed=1)["s"] for model in (named, plain)))


@pytest.mark.parametrize(("version", "expected"), [(1, 10), (2, [20, 21]), (3, 30)])
def test_the_data_choose_a_branch(version, expected):
    body = """if (version == 1) v <- 10 else if (version == 2 & TRUE) {
                for (i in 1:2) { v[i] <- 19 + i }
              } else { { v <- 30 } }
              if (FALSE) y ~ dunknown(absent)"""
    assert_allclose(value_of(body, version=version), expected)


def test_a_condition_may_vary_within_a_loop():
    body = "for (i in 1:3) { if (z[i] > 0.3) { if (i == 3) v[i] <- 0 else v[i] <- v[i - 1] + 1 } else v[i] <- 7 }"
    assert_allclose(value_of(body), [7, 8, 0])


def test_a_link_on_the_left_of_a_distribution_adds_a_node():
    draws = nimble("for (i in 1:2) logit(p[i]) ~ dnorm(0, 1)").sample(5, seed=1, monitor=["p", "logit_p"])
    assert_allclose(draws["p"], stats.logistic.cdf(draws["logit_p"]))


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("x ~ dnorm(0, sd = 1, var = 1)", r"2:5: dnorm has no form.*dnorm\(mean, tau\) or dnorm\(mean, sd\)"),
        ("x ~ dgamma(s = 1, 2)", "dgamma has no form"),
        ("x ~ dnorm(0, sd = 1, sd = 2)", "dnorm has no form"),
        ("x ~ dnorm(0, sd = -k)", "2:19: the argument sd of dnorm must be positive, but -k is -2"),
        ("x <- ifelse(y = 1, 2, 3)", "takes no named arguments.*write =="),
        ("if (flag) x <- 1", "2:5: .*flag is not in the data.*Give flag a value"),
        ("u ~ dbern(0.5); if (u) x <- 1", r"ifelse\(condition"),
        ("if (z > 0) x <- 1", "condition of this 'if'"),
        ("log(k) ~ dnorm(0, 1)", r"z <- log\(y\)"),
        ("x <- (X %*% m)[3, 1]", "3 is out of range"),
        ("x <- (A * 2)[1, 1, 1]", "cannot take 3 subscripts"),
        ("x ~ dmine(rate = 1)", "no distribution called dmine.*docs/extending.md"),
        ("x <- " + "seq(1, " * 50 + "2" + ")" * 50, "more than 6 of R's calls"),
        ("x <- 2 * pi + T", "pi is neither defined"),
    ],
)
def test_faults(body, words):
    with pytest.raises(BugsError, match=f"(?s){words}"):
        nimble(f"{body}\nseen ~ dnorm(0, 1)", seen=1)


def test_a_nimble_function_must_be_written_in_python_even_if_its_name_is_known():
    script = "cube <- nimbleFunction(run = function(x = double(0)) { return(4 * x) })\n"
    script += "code <- nimbleCode({ v <- cube(x = 2); u ~ dnorm(0, 1) })"
    with pytest.raises(BugsError, match=r"(?s)2:27: cube is a nimbleFunction.*docs/extending.md"):
        pybugs.loads(script)
    pybugs.function(lambda x: 4 * x, name="cube")
    try:
        assert pybugs.loads(script).sample(1, burnin=0, monitor="v")["v"][0, 0] == 8
    finally:
        del FUNCTIONS["cube"]
