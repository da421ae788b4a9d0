"""Solvers must see a narrow feature of any shape, and follow a state to the edge of what its rate allows."""

import math
import re

import numpy as np
import pytest
from scipy import integrate, special
from test_solvers import evaluated, solution

# Each has a width of about w at the time k, and its exact area in units of w.
PULSES = {
    "exp(-pow((t - k) / w, 2) / 2)": math.sqrt(2 * math.pi),
    "exp((2 * k * t - t * t - k * k) / (w * w))": math.sqrt(math.pi),
    "w * dnorm(t, k, 1 / (w * w))": 1,
    "w * dgamma(t, pow(k / w, 2), k / (w * w))": 1,
    "exp(-abs(t - k) / w)": 2,
    "exp(-pow((t - k) / w, 4))": 2 * math.gamma(1.25),
    "pow(1 + pow((t - k) / w, 2), -3)": 3 * math.pi / 8,
    "1 - pow(tanh((t - k) / w), 2)": 2,
    "ilogit((t - k) / w) - ilogit((t - k) / w - 3)": 3,
    "ilogit((t - k) / w) * ilogit((k - t) / w)": 1,
    "phi((t - k) / w) - phi((t - k) / w - 0.1)": 0.1,
    "exp(-exp((k - t) / w)) - exp(-exp((k - t) / w + 2))": 2,
    "max(0, 1 - pow((t - k) / w, 2))": 4 / 3,
    "max(0.95, 1 - pow((t - k) / w, 2)) - 0.95": 4 / 3 * 0.05**1.5,
    "step((t - k) * (k + w - t))": 1,
    "step(t - k) * (t - k) / w * exp(-abs(t - k) / w)": 1,
}


@pytest.mark.parametrize("shape", PULSES)
def test_a_pulse_is_not_missed(shape):
    times = np.array([[140], [182.5], [90], [301.7]])
    in_t = shape.replace("k", "k[i]")
    in_x = re.sub(r"\bt\b", "x[i]", in_t)
    statements = f"""for (i in 1:4) {{
      y[i, 1] <- ode(0, 365, D(C[i], t), 0, 1.0E-7); D(C[i], t) <- 0.01 + ({in_t}) / w
      y[i, 2] <- integral(F(x[i]), 0, 365, 1.0E-7); k[i] ~ dunif(0, 365)
      F(x[i]) <- 0.01 + ({in_x}) / w
    }}"""
    for width in (1, 0.05):
        np.testing.assert_allclose(evaluated(statements, times, w=width), 3.65 + PULSES[shape], rtol=2e-6)


@pytest.mark.parametrize(
    ("shape", "area"),
    [
        ("exp(3000 * (cos(t - 1) - 1))", 2 * math.pi * special.ive(0, 3000)),
        ("pow(sin(t - 1), 2000)", 2 * special.beta(0.5, 1000.5)),
        ("step(sin(t) - 0.999)", 2 * math.acos(0.999)),
    ],
)
def test_a_pulse_that_comes_round_is_seen_every_time(shape, area):
    found = solution(f"D(C[1], t) <- 0.01 + {shape}", [0], [20 * math.pi], 1e-7)
    np.testing.assert_allclose(found, 10 * area + 0.2 * math.pi, rtol=1e-6)


def test_a_stiff_system_sees_a_pulse():
    rates = "D(C[1], t) <- 1.0E5 * (1 + exp(-pow(t - 140, 2)) - C[1]); D(C[2], t) <- C[1] - 1"
    np.testing.assert_allclose(solution(rates, [1, 1], [365], 1e-6), [[1, 1 + math.sqrt(math.pi)]], rtol=1e-5)


def test_an_integral_finds_a_peak_in_a_vast_range():
    found = evaluated("y <- integral(F(x), -1.0E6, 1.0E7, 1.0E-8); F(x) <- dnorm(x, k, 1); k ~ dexp(1)", 3.0)
    np.testing.assert_allclose(found, 1, rtol=1e-8)


def test_a_root_is_found_where_the_function_fades_and_not_at_a_pole():
    statements = """y[1] <- solution(F(x[1]), -9, 13, 1.0E-6); F(x[1]) <- (x[1] * x[1] * x[1] - k) * exp(-x[1] * x[1])
    y[2] <- solution(F(x[2]), 0, 9, 1.0E-6); F(x[2]) <- 1 / (x[2] - k); k ~ dexp(1)"""
    np.testing.assert_allclose(evaluated(statements, 2.0), [2 ** (1 / 3), np.nan], rtol=1e-6)


TIMES = np.array([1, 2, 4, 8, 12, 100])


@pytest.mark.parametrize("tol", [1e-3, 1e-6, 1e-9])
@pytest.mark.parametrize("power", [0.1, 0.3, 0.5, 0.75, 0.9])
def test_a_tank_runs_dry_and_stays_so(power, tol):
    rates = np.linspace(0.05, 5, 40)
    statements = f"""for (i in 1:40) {{ k[i] ~ dexp(1)
      y[i, 1, 1:6] <- ode(4, grid[], D(h[i], t), 0, tol); D(h[i], t) <- -k[i] * pow(h[i], {power})
      y[i, 2, 1:6] <- ode(1, grid[], D(g[i], t), 0, tol); D(g[i], t) <- k[i] * exp({power} * log(5 - g[i]))
    }}"""
    found = evaluated(statements, rates, grid=TIMES, tol=tol)
    exact = np.maximum(4 ** (1 - power) - (1 - power) * rates[:, None] * TIMES, 0) ** (1 / (1 - power))
    np.testing.assert_allclose(found, np.stack([exact, 5 - exact], 1), atol=100 * tol)
    assert (found[:, 0] >= 0).all() and (found[:, 1] <= 5).all()


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("-k * sqrt(a)", "k * sqrt(a) - 2 * sqrt(b)"),
        ("-k * sqrt(a - b)", "k * sqrt(a - b)"),
        ("step(t - 9) - k * sqrt(a)", "a"),
        ("exp(-pow(t - 9, 2)) - k * sqrt(a)", "a"),
        ("-30 * k * a", "pow(a, 1.7) / (1 + pow(a, 1.7)) - b"),
    ],
)
@pytest.mark.parametrize("k", [0.3, 0.9, 2.5])
def test_systems_that_reach_an_edge(first, second, k):
    names = {"sqrt": lambda x: max(x, 0) ** 0.5, "pow": lambda x, p: abs(x) ** p, "exp": math.exp, "k": k}
    names["step"] = lambda x: x >= 0
    code = compile(f"[{first}, {second}]", "", "eval")
    grid = np.array([1, 2, 4, 8, 12, 20])
    exact = integrate.solve_ivp(
        lambda t, c: eval(code, names | {"t": t, "a": c[0], "b": c[1]}), (0, 20), [4, 0], "RK23", grid, max_step=0.01
    )
    rates = f"a <- C[1]; b <- C[2]; D(C[1], t) <- {first}; D(C[2], t) <- {second}; k ~ dexp(1)"
    np.testing.assert_allclose(solution(rates, [4, 0], grid, 1e-6, k), exact.y.T, 1e-3, 1e-3)


def test_a_state_that_is_driven_past_its_edge_has_no_solution():
    found = solution("D(C[1], t) <- -sqrt(C[1]) - k; k ~ dexp(1)", [1], [0.1, 5], 1e-6, 1.0)
    assert np.isfinite(found[0]) and np.isnan(found[1])
    switched = solution("D(C[1], t) <- -step(C[1]) * sqrt(C[1]) - k; k ~ dexp(1)", [1], [5], 1e-6, 1.0)
    np.testing.assert_allclose(switched, 2 * (1 - math.log(2)) - 5, rtol=1e-5)


@pytest.mark.parametrize("divisor", ["1.0E-6 + C[1]", "k * (1.0E-6 / k + C[1] / k)"])
def test_a_saturated_elimination_stops_at_zero(divisor):
    for k in (0.25, 0.7, 3):
        found = solution(f"D(C[1], t) <- -k * C[1] / ({divisor}); k ~ dexp(1)", [2], TIMES, 1e-6, k)
        np.testing.assert_allclose(found[:, 0], np.maximum(2 - k * TIMES, 0), atol=1e-4)


def test_a_rate_may_pass_through_zero_over_zero():
    found = solution("D(C[1], t) <- C[1] / (1 - exp(-C[1]))", [-1], [3], 1e-8)
    assert integrate.quad(lambda x: -np.expm1(-x) / x, -1, found[0, 0], points=[0])[0] == pytest.approx(3)


@pytest.mark.parametrize("k", [0.1, 0.5, 0.9, 1.5])
def test_a_hazard_may_be_infinite_at_the_start(k):
    rates = "h <- k * pow(t, k - 1); D(C[1], t) <- -h * C[1]; D(C[2], t) <- h; k ~ dexp(1)"
    times = np.array([0, 1, 3])
    np.testing.assert_allclose(solution(rates, [1, 0], times, 1e-6, k).T, [np.exp(-(times**k)), times**k], rtol=1e-5)
