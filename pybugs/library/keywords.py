"""NIMBLE's ways of calling distributions and functions, each with the positional call that it stands for.

A head lists the arguments with their defaults. A name's first head gives the order of unnamed arguments, and later
heads add to it. In a formula, `positive(x)` rules out a negative x, and `when(flag, a, b)` is decided by the data.
"""

from functools import cache
from typing import NamedTuple

from pybugs.library.extending import is_own
from pybugs.library.registry import DISTRIBUTIONS, FUNCTIONS

_BY_SD = "pow(positive({}), -2)".format
_CAR_NORMAL = "adj, weights = rep(1, length(adj)), num, tau, c = -1, zero_mean = 0"

# After `~`. A head with no formula is the call itself.
_AFTER_TILDE = {
    "dbern(prob)": "",
    "dbin dbinom(prob, size)": "",
    "dcat(prob)": "",
    "dinterval(t, c)": "",
    "dnegbin dnbinom(prob, size)": "",
    "dpois(lambda)": "",
    "dbeta(shape1, shape2)": "",
    "dbeta(mean, sd)": "dbeta(mean * (mean * (1 - mean) * {0} - 1), (1 - mean) * (mean * (1 - mean) * {0} - 1))".format(
        _BY_SD("sd")
    ),
    "dchisq dchisqr(df)": "",
    "ddexp dlaplace(location, rate)": "ddexp(location, rate)",
    "ddexp dlaplace(location, scale)": "ddexp(location, 1 / positive(scale))",
    "ddexp dlaplace(location, var)": "ddexp(location, sqrt(2 / positive(var)))",
    "dexp(rate)": "",
    "dexp(scale)": "dexp(1 / positive(scale))",
    "dgamma(shape, rate)": "",
    "dgamma(shape, scale)": "dgamma(shape, 1 / positive(scale))",
    "dgamma(mean, sd)": f"dgamma(pow(mean, 2) * {_BY_SD('sd')}, positive(mean) * {_BY_SD('sd')})",
    "dinvgamma(shape, scale)": "",
    "dinvgamma(shape, rate)": "dinvgamma(shape, 1 / positive(rate))",
    "dlnorm(meanlog, taulog)": "",
    "dlnorm(meanlog, sdlog)": f"dlnorm(meanlog, {_BY_SD('sdlog')})",
    "dlnorm(meanlog, varlog)": "dlnorm(meanlog, 1 / positive(varlog))",
    "dlogis(location, rate)": "",
    "dlogis(location, scale)": "dlogis(location, 1 / positive(scale))",
    "dnorm(mean, tau)": "",
    "dnorm(mean, sd)": f"dnorm(mean, {_BY_SD('sd')})",
    "dnorm(mean, var)": "dnorm(mean, 1 / positive(var))",
    "dt(mu, tau, df)": "",
    "dt(mu, sigma, df)": f"dt(mu, {_BY_SD('sigma')}, df)",
    "dt(mu, sigma2, df)": "dt(mu, 1 / positive(sigma2), df)",
    "dunif(min, max)": "",
    "dunif(mean, sd)": "dunif(mean - sqrt(3) * positive(sd), mean + sqrt(3) * sd)",
    "dweib dweibull(shape, lambda)": "",
    "dweib dweibull(shape, scale)": "dweib(shape, pow(positive(scale), -shape))",
    "dweib dweibull(shape, rate)": "dweib(shape, pow(positive(rate), shape))",
    "ddirch ddirich(alpha)": "",
    "dmulti dmultinom(prob, size)": "dmulti(prob, size)",
    "dmnorm dmnormAD(mean, prec)": "dmnorm(mean, prec)",
    "dmnorm dmnormAD(mean, cov)": "dmnorm.vcov(mean, cov)",
    "dmnorm(mean, cholesky, prec_param)": (
        "when(prec_param, dmnorm(mean, from_cholesky(cholesky)), dmnorm.vcov(mean, from_cholesky(cholesky)))"
    ),
    "dmvt(mu, prec, df)": "dmt(mu, prec, df)",
    "dmvt(mu, scale, df)": "dmt(mu, inverse(scale), df)",
    "dmvt(mu, cholesky, df, prec_param)": (
        "dmt(mu, when(prec_param, from_cholesky(cholesky), inverse(from_cholesky(cholesky))), df)"
    ),
    "dwish dwishart(R, df)": "dwish(R, df)",
    "dwish dwishart(S, df)": "dwish(inverse(S), df)",
    "dwish dwishart(cholesky, df, scale_param)": (
        "dwish(when(scale_param, inverse(from_cholesky(cholesky)), from_cholesky(cholesky)), df)"
    ),
    "dinvwish dinvwishart(S, df)": "",
    "dinvwish dinvwishart(R, df)": "dinvwish(inverse(R), df)",
    "dinvwish dinvwishart(cholesky, df, scale_param)": (
        "dinvwish(when(scale_param, from_cholesky(cholesky), inverse(from_cholesky(cholesky))), df)"
    ),
    f"dcar_normal car.normal({_CAR_NORMAL})": "dcar_normal(adj, weights, num, tau, c, zero_mean)",
    "dcar_proper car.proper(mu, C = CAR_calcC(adj, num), adj, num, M = CAR_calcM(num), tau, gamma, evs = 0)": (
        "car.proper(mu, C, adj, num, M, tau, gamma)"
    ),
}

# In an expression, dnorm, pnorm and qnorm are R's. These are the arguments after the first.
_AS_IN_R = {
    "dbern(prob)": "",
    "dbeta(shape1, shape2)": "",
    "dbinom(size, prob)": "dbin(prob, size)",
    "dcat(prob)": "",
    "dchisq(df)": "",
    "ddexp(location = 0, scale = 1)": "ddexp(location, 1 / positive(scale))",
    "ddexp(location = 0, rate)": "",
    "dexp dexp_nimble(rate = 1)": "dexp(rate)",
    "dexp dexp_nimble(scale)": "dexp(1 / positive(scale))",
    "dgamma(shape, rate = 1)": "",
    "dgamma(shape, scale)": "dgamma(shape, 1 / positive(scale))",
    "dinvgamma(shape, scale = 1)": "",
    "dinvgamma(shape, rate)": "dinvgamma(shape, 1 / positive(rate))",
    "dlnorm(meanlog = 0, sdlog = 1)": f"dlnorm(meanlog, {_BY_SD('sdlog')})",
    "dlogis(location = 0, scale = 1)": "dlogis(location, 1 / positive(scale))",
    "dmnorm_chol(mean, cholesky, prec_param = 1)": (
        "dmnorm(mean, when(prec_param, from_cholesky(cholesky), inverse(from_cholesky(cholesky))))"
    ),
    "dmulti(size, prob)": "dmulti(prob, size)",
    "dnbinom(size, prob)": "dnegbin(prob, size)",
    "dnorm(mean = 0, sd = 1)": f"dnorm(mean, {_BY_SD('sd')})",
    "dpois(lambda)": "",
    "dt(df)": "dt(0, 1, df)",
    "dt_nonstandard(df = 1, mu = 0, sigma = 1)": f"dt(mu, {_BY_SD('sigma')}, df)",
    "dunif(min = 0, max = 1)": "",
    "dweibull(shape, scale = 1)": "dweib(shape, pow(positive(scale), -shape))",
}

# For the first letter of a name: its own arguments before and after those of the distribution, and its formula.
_PREFIXES = {
    "d": ("x", "log = 0", "when(log, logdensity.{0}(x, {1}), d{0}(x, {1}))"),
    "p": (
        "q",
        "lower.tail = 1, log.p = 0",
        "when(lower.tail, when(log.p, logcdf.{0}(q, {1}), p{0}(q, {1})),"
        " when(log.p, logsurvival.{0}(q, {1}), exp(logsurvival.{0}(q, {1}))))",
    ),
    "q": (
        "p",
        "lower.tail = 1, log.p = 0",
        "q{0}(when(lower.tail, when(log.p, exp(p), p), 1 - when(log.p, exp(p), p)), {1})",
    ),
}

_FUNCTIONS = {
    "rep nimRep(x, times = 1)": "rep(x, times)",
    "rep nimRep(x, times = 1, each)": "rep(rep(x, rep(each, length(x))), times)",
    "rep nimRep(x, length.out, each = 1)": "rep_len(rep(x, rep(each, length(x))), length.out)",
    "seq nimSeq(from, to)": "seq(from, to, 1 - 2 * (to < from))",
    "seq nimSeq(from, to, by)": "seq(from, to, by)",
    "seq nimSeq(from, to, length.out)": "from + (to - from) * seq(0, length.out - 1, 1) / max(length.out - 1, 1)",
    "seq nimSeq(from = 1, by = 1, length.out)": "from + by * seq(0, length.out - 1, 1)",
    "numeric nimNumeric(length, value = 0, init = 1)": "rep_len(value, length)",
    "matrix nimMatrix(value = 0, nrow, ncol, init = 1)": "matrix(value, nrow, ncol)",
    "matrix nimMatrix(value, nrow)": "matrix(value, nrow, length(value) / nrow)",
    "matrix nimMatrix(value, ncol)": "matrix(value, length(value) / ncol, ncol)",
    "identityMatrix(d)": "",
    "round(x)": "nimRound(x)",
    "stick_breaking(z, log = 0)": "when(log, log(stick_breaking(z)), stick_breaking(z))",
}

# Of nimbleEcology's distributions.
_OPTIONAL = {"len": "0", "checkRowSums": "1", "Nmin": "-1", "Nmax": "-1"}


class Spelling(NamedTuple):
    """One way to call a name. `defaults` holds every argument, in order, with a formula or None."""

    defaults: dict[str, str | None]
    formula: str

    def __str__(self) -> str:
        return ", ".join(self.defaults)


def _spelling(arguments: str, formula: str) -> Spelling:
    defaults: dict[str, str | None] = {}
    depth, start = 0, 0
    for at, character in enumerate(arguments + ","):
        depth += (character == "(") - (character == ")")
        if character == "," and not depth:
            name, _, default = arguments[start:at].strip().partition(" = ")
            defaults[name], start = default or None, at + 1
    defaults.pop("", None)
    return Spelling(defaults, formula)


def _entries(table: dict[str, str], name: str) -> list[tuple[str, str]]:
    """The arguments and the formula of each head for a name."""
    found = []
    for head, formula in table.items():
        names, _, arguments = head[:-1].partition("(")
        if name in names.split():
            found.append((arguments, formula or f"{name}({_spelling(arguments, '')})"))
    return found


@cache
def _names(kind: str) -> frozenset[str]:
    table = {"tilde": _AFTER_TILDE, "R": _AS_IN_R, "function": _FUNCTIONS}[kind]
    return frozenset(name for head in table for name in head.partition("(")[0].split())


def is_users(name: str) -> bool:
    """Whether the user has defined a function or a distribution of this name."""
    return any(map(is_own, (*FUNCTIONS.get(name, ()), *DISTRIBUTIONS.get(name, ()))))


def _distribution_entries(kind: str, name: str) -> list[tuple[str, str]]:
    """NIMBLE's, or else the names of the distribution's own parameters."""
    if name in _names(kind) and not is_users(name):
        return _entries(_AFTER_TILDE if kind == "tilde" else _AS_IN_R, name)
    found = []
    for entry in DISTRIBUTIONS.get(name, ()):
        optional = {} if is_own(entry) else _OPTIONAL
        arguments = (f"{each} = {optional[each]}" if each in optional else each for each in entry.parameters)
        found.append((", ".join(arguments), f"{name}({', '.join(entry.parameters)})"))
    return found


def distribution_spellings(name: str) -> list[Spelling]:
    return [_spelling(*entry) for entry in _distribution_entries("tilde", name)]


def function_spellings(name: str) -> list[Spelling]:
    """None for most of the built-in functions, so that `ifelse(x = 1, a, b)` is not taken for a named argument."""
    if own := [entry for entry in FUNCTIONS.get(name, ()) if is_own(entry)]:
        return [Spelling(dict.fromkeys(entry.parameters), f"{name}({', '.join(entry.parameters)})") for entry in own]
    if name in _names("function"):
        return [_spelling(*entry) for entry in _entries(_FUNCTIONS, name)]
    if name[0] not in _PREFIXES or name in FUNCTIONS:
        return []
    first, last, frame = _PREFIXES[name[0]]
    found = []
    for arguments, formula in _distribution_entries("R", f"d{name[1:]}"):
        stem, _, given = formula[1:-1].partition("(")
        found.append(_spelling(f"{first}, {arguments}, {last}", frame.format(stem, given).replace(", )", ")")))
    return found


def differs_in_r(name: str) -> bool:
    """Whether a function such as pnorm takes other arguments in R than its distribution does in BUGS."""
    entries = _entries(_AS_IN_R, f"d{name[1:]}") if name[0] in _PREFIXES else []
    return any(formula.partition("(")[2] != f"{_spelling(arguments, '')})" for arguments, formula in entries[:1])


def is_nimbles(name: str, after_tilde: bool) -> bool:
    """Whether NIMBLE has its own table of arguments for a call."""
    if after_tilde:
        return name in _names("tilde")
    return name in _names("function") or (name[0] in _PREFIXES and f"d{name[1:]}" in _names("R"))
