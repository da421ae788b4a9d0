"""A mixture of normals, with the choice of component summed out."""

# mypy: disable-error-code="override"

from pybugs.algebra import Expr, log, logsumexp, lookup, minimum
from pybugs.library.add_ons import add_on
from pybugs.library.continuous import Normal
from pybugs.library.distribution import POSITIVES, VECTOR, WEIGHTS, Distribution
from pybugs.library.draws import Random
from pybugs.library.totals import total


def _mixed(logs: Expr, p: Expr) -> Expr:
    return logsumexp(log(p) + logs) - log(total(p))


@add_on
class NormalMixture(Distribution):
    """dnorm(mu[k], tau[k]), where k is dcat(p)."""

    name, parameters = "dnormmix", {"mu": VECTOR, "tau": POSITIVES, "p": WEIGHTS}

    def check_shapes(self, shape: tuple[int, ...], *shapes: tuple[int, ...]) -> None:
        if len(set(shapes)) > 1:
            lengths = "{}, {} and {}".format(*(length for (length,) in shapes))
            raise ValueError(f"mu, tau and p in dnormmix need a value for each component, but they have {lengths}")

    def conditions(self, mu: Expr, tau: Expr, p: Expr) -> list[tuple[str, Expr]]:
        return [("p must not be all zeros", total(p) > 0)]

    def log_density(self, x: Expr, mu: Expr, tau: Expr, p: Expr) -> Expr:
        return _mixed(Normal().log_density(x[..., None], mu, tau), p)

    def log_cdf(self, x: Expr, mu: Expr, tau: Expr, p: Expr) -> Expr:
        return minimum(_mixed(Normal().log_cdf(x[..., None], mu, tau), p), 0)

    def log_survival(self, x: Expr, mu: Expr, tau: Expr, p: Expr) -> Expr:
        return self.log_cdf(-x, -mu, tau, p)

    def draw(self, rng: Random, mu: Expr, tau: Expr, p: Expr) -> Expr:
        k = rng.categorical(p)
        return Normal().draw(rng, lookup(k, mu), lookup(k, tau))
