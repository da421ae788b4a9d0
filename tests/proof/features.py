"""The features that the generator crosses. Each changes a draft in one of several ways, and suits every base."""

import re
from dataclasses import replace

import numpy as np

from .bases import CONSTANTS
from .oracle import Particles
from .sketch import Sketch

KINDS = {
    "real": ("dnorm", "dt", "dlogis", "ddexp"),
    "positive": ("dgamma", "dlnorm", "dweib"),
    "unit": ("dbeta",),
    "count": ("dpois", "dbin"),
    "binary": ("dbern",),
    "category": ("dcat",),
    "simplex": ("ddirch",),
    "table": ("dmulti",),
    "vector": ("dmnorm",),
    "matrix": ("dwish",),
}
CONTINUOUS = ("real", "positive", "unit")
ORDERED = (*CONTINUOUS, "count")
PRECISE = ("dnorm", "dt", "dlnorm", "dlogis", "ddexp")  # the second argument is a precision
SAME_NODE = 0.6  # the chance that a feature takes up a node that an earlier one touched
PILOT = 400


def kind_of(statement):
    if statement.distribution == "dunif":
        lower, upper = statement.arguments
        return "real" if not lower.replace(".", "").isdigit() else "unit" if upper == "1" else "positive"
    kind = next((kind for kind, names in KINDS.items() if statement.distribution in names), None)
    return "positive" if kind == "real" and statement.lower == "0" else kind


def is_observed(statement):
    return statement.name.startswith("y")


class Draft(Sketch):
    """A sketch that has no data yet for its y nodes. `edits` will change them once they are simulated."""

    def __init__(self, lines, rng):
        super().__init__(data=dict(CONSTANTS))
        self.rng, self.touched, self.edits = rng, [], []
        self.apart = set()  # nodes above the cut, which nothing may tie to those below it
        self.aside = set()  # nodes that other features leave alone
        self.add(lines)

    def choose(self, *options):
        return options[self.rng.integers(len(options))]

    def unknowns(self, kinds):
        names = [s.name for s in self.statements]
        return [
            s
            for s in self.statements
            if kind_of(s) in kinds and not is_observed(s) and s.name not in self.data and s.name not in self.aside
            if names.count(s.name) == 1 or kinds != CONTINUOUS
        ]

    def node(self, kinds=CONTINUOUS, where=lambda s: True):
        """A statement of an unknown of one of these kinds, if there is one. Continuous ones define a whole variable."""
        found = [s for s in self.unknowns(kinds) if where(s)]
        again = [s for s in found if s.name in self.touched]
        if not found:
            return None
        chosen = self.choose(*(again if again and self.rng.random() < SAME_NODE else found))
        self.touched.append(chosen.name)
        return chosen

    def below(self, kinds=CONTINUOUS):
        return self.node(kinds, lambda s: s.name not in self.apart)

    def observation(self, where=lambda s: True):
        found = [s for s in self.statements if is_observed(s) and s.distribution and where(s)]
        return self.choose(*found) if found else None

    def element(self, statement, column=None):
        """The name of one of a statement's nodes."""
        counters = self.choose(*statement.counters())
        subscripts = re.sub(r"[a-z]", lambda letter: str(counters[letter[0]]), statement.subscripts)
        return statement.name + re.sub(r"1:(\d)", lambda m: str(column or self.rng.integers(int(m[1])) + 1), subscripts)

    def quantiles(self, statement, *levels, element=None):
        """Of the prior, to two places."""
        pilot = Particles(self, PILOT, self.rng)
        columns = pilot.of(statement.name)
        values = np.array([columns[element.replace(" ", "")]] if element else list(columns.values()))
        values = values[:, pilot.log_weights.sum(0) > -np.inf]
        if not np.isfinite(values).any():
            raise FloatingPointError("the features contradict each other")
        return np.quantile(values[np.isfinite(values)], levels, method="nearest").round(2)

    def derive(self, statement, suffix, formula):
        """Whatever used a node now uses a formula of it, in which `@` stands for the node."""
        name = f"{statement.name}_{suffix}"
        self.add(f"{name}{statement.subscripts} <- {formula.replace('@', statement.target)}{statement.plate}")
        self.redirect(statement.name, name)


def _bound(draft, low, high):
    def free(s):
        return not s.bound and s.distribution != "dunif"

    if (vector := draft.node(("vector",), free)) and draft.rng.random() < 0.5:
        draft.data["floor"] = [draft.quantiles(vector, low / 2)[0], -50.0]
        draft.swap(vector, replace(vector, bound="I", lower="floor[1:2]"))
        return
    observed = draft.observation(lambda s: free(s) and kind_of(s) in ORDERED)
    node = draft.node(ORDERED, free)
    if not node or (observed and draft.rng.random() < 0.15):
        node = observed or draft.add(f"extra ~ dnorm({draft.element(draft.below())}, 1); ye ~ dnorm(extra, 1)")[0]
    lower, upper = draft.quantiles(node, low, high)
    if low == 0:  # well clear of the posterior
        spread = 3 * np.ceil(upper - lower)
        lower, upper = (lower - spread, upper + spread) if kind_of(node) == "real" else (0, upper + spread)
        upper = min(upper, 1) if kind_of(node) == "unit" else upper
    elif kind_of(node) == "real" and lower < 0.3 < upper and draft.rng.random() < 0.5:
        lower = 0
    sides = draft.choose((f"{lower:g}", ""), (f"{lower:g}", ""), ("", f"{upper:g}"), (f"{lower:g}", f"{upper:g}"))
    bound = "T" if is_observed(node) else draft.choose("T", "T", "I")
    draft.swap(node, replace(node, bound=bound, lower=sides[0], upper=sides[1]))


def active_bound(draft):
    _bound(draft, draft.choose(0.2, 0.45), 0.8)


def idle_bound(draft):
    _bound(draft, 0, 1)


def constraint(draft):
    """The ones trick."""
    node = draft.node((*ORDERED, "simplex", "matrix", "vector", "table", "category"))
    first = draft.element(node)
    (middle,) = draft.quantiles(node, 0.4, element=first)
    margins = [f"{first} - {middle:g}", f"{draft.quantiles(node, 0.65, element=first)[0]:g} - {first}"]
    if kind_of(node) in ("positive", "unit") and middle > 0:
        margins.append(f"log({first} / {middle:g})")
    if kind_of(node) == "simplex":
        a, b, c = (re.sub(r"\d]", f"{k}]", first) for k in (1, 2, 3))
        margins += [f"log({a} / {c})", f"log({c}) - log({b})", f"{b} - {a}"]
    elif kind_of(node) == "matrix":
        margins += [f"logdet({node.target})"]
    elif node.name not in draft.apart and (other := draft.element(draft.below(ORDERED))) != first:
        margins += [f"{first} - {other} + 0.3", f"2 - {first} * {other}"]
    tests = [f"step({margin})" for margin in margins]
    if kind_of(node) == "count" and node.name not in draft.apart and (other := draft.element(node)) != first:
        tests.append(f"equals({first} + {other}, {2 * middle:g})")
    draft.add(f"ok <- {draft.choose(*tests)}; one ~ dbern(ok)", one=1)
    draft.shown.append("ok")


def switch(draft):
    """A 0/1 node that multiplies another."""
    node = draft.node()
    each = node.loops and draft.rng.random() < 0.4
    on = f"on{node.subscripts}" if each else "on"
    draft.add(f"{on} ~ dbern({draft.choose(0.5, 0.7)}){node.plate if each else ''}")
    factor = draft.choose(on, f"(1 - {on})")
    if kind_of(node) == "real":
        edge = draft.quantiles(node, 0.7)[0]
        formula = draft.choose(*[f"{factor} * @"] * 4, f"0.5 + {factor} * sqrt({edge:g} - @)")
    else:
        formula = draft.choose(f"{factor} * @", f"{factor} * @ + (1 - {factor}) * 0.5", f"pow(@, {on})")
    draft.derive(node, "on", formula)
    draft.touched.append("on")
    if node.name in draft.apart:
        draft.apart.add("on")


def rising_uniform(draft):
    """A uniform prior, often with data that favour its end."""
    node = draft.node(where=lambda s: not s.uses & {t.name for t in draft.statements}) or draft.node()
    lower, upper = draft.quantiles(node, 0.01, 0.99)
    upper = 1 if kind_of(node) == "unit" else max(np.ceil(upper), 2)
    lower = min(np.floor(lower), -1) if kind_of(node) == "real" else draft.choose(0, 0, 0.1)
    draft.swap(node, replace(node, right=f"dunif({lower:g}, {upper:g})", bound="", lower="", upper=""))
    share = f"(1 - {draft.element(node)} / {upper:g})"
    match draft.choose("none", "counts", "time", "efficacy"):
        case "efficacy":
            rate = f"exp({draft.element(node)} / 3)" if node.name not in draft.apart else "1"
            draft.add(f"ve ~ dunif(0, 100); spared <- 2 * {rate} * (1 - ve / 100); cases ~ dpois(spared)", cases=0)
        case "counts":
            draft.add(f"spared <- 2 * {share}; cases ~ dpois(spared)", cases=0)
        case "time":
            draft.add(f"spared <- exp(-1.5 * {share} / {1 - lower / upper:g}); lived ~ dbern(spared)", lived=1)


def unknown_scale(draft):
    fixed = [s for s in draft.statements if s.distribution in PRECISE and s.arguments[1][0].isdigit()]
    fixed = [s for s in fixed if s.arguments[1].replace(".", "").isdigit() and s.name not in draft.aside]
    if not fixed or draft.rng.random() < 0.25:
        mean = draft.element(draft.below())
        fixed = draft.add(f"ef[j] ~ dnorm({mean}, 1) for j in 1:3; yf[j] ~ dnorm(ef[j], 0.4) for j in 1:3")[:1]
    again = [s for s in fixed if s.name in draft.touched]
    node = draft.choose(*(again if again and draft.rng.random() < SAME_NODE else fixed))
    prior, precision = draft.choose(
        ("dgamma(3, 3)", "sc"),
        ("dunif(0, 2)", "1 / (sc * sc)"),
        ("dunif(0.3, 2)", "pow(sc, -2)"),
        ("dnorm(0.5, 1) T(0,)", "pow(sc, -2)"),
        ("dnorm(0, 2)", "exp(sc)"),
    )
    if is_observed(node) or node.distribution != "dnorm":  # a scale near 0 would leave few particles
        prior = prior.replace("dunif(0,", "dunif(0.5,").replace("T(0,)", "T(0.5,)")
    draft.add(f"sc ~ {prior}; prec <- {node.arguments[1]} * {precision}")
    draft.swap(node, node.with_argument(1, "prec"))
    draft.touched += ["sc", node.name]
    if node.name in draft.apart or node.name == "ys":
        draft.apart.add("sc")


def cut(draft):
    """A module with data of its own, whose node shifts or scales one of the model's."""
    node = draft.node()
    if kind_of(node) == "real":
        module = draft.choose("src ~ dnorm(0, 1); ys ~ dnorm(src, 1)", "src ~ dbern(0.5); ys ~ dnorm(src, 1)")
        formula = "@ + fed"
    elif kind_of(node) == "positive":
        module, formula = "src ~ dgamma(6, 6); ys ~ dpois(2 * src)", "@ * fed"
    else:
        module = draft.choose(*["src ~ dbeta(6, 2); ys ~ dbin(src, 3)"] * 2, "src ~ dbern(0.7); ys ~ dnorm(src, 1)")
        formula = "@ * fed"
    if kind_of(node) == "real" and draft.rng.random() < 0.25:  # one plate on both sides of the cut
        draft.add("src[j] ~ dnorm(0, 2) for j in 1:2; ys ~ dnorm(src[1], 1); fed <- cut(src[1])")
        formula = "@ + fed + src[2]"
        draft.aside.update(("src", "ys"))
    else:
        draft.add(f"{module}; fed <- cut(src)")
    draft.derive(node, "cut", formula)
    if draft.rng.random() < 0.2:  # each new value of the cut is likely to rule the last state out
        draft.add("slack ~ dnorm(0, 0.04); true <- 4 * fed + slack; yu ~ dunif(true - 0.6, true + 0.6)")
        draft.shown.append("true")
        draft.aside.add("slack")
    draft.apart.add("src")


def missing_data(draft):
    """A missing response, a censored one, or a missing covariate."""
    node = draft.observation(lambda s: s.distribution not in ("dsum", "dinterval") and s.name != "ys")
    covariate = next((name for name in "xE" if any(name in s.uses for s in draft.statements)), None)
    way = draft.choose("response", "response", "censored", "covariate")
    if way == "covariate" and covariate:
        prior = "dnorm(0.2, 1)" if covariate == "x" else "dgamma(4, 3)"
        draft.add(f"{covariate}[i] ~ {prior} for i in 1:6")
        draft.data[covariate] = np.where(np.arange(6) == draft.rng.integers(2), np.nan, draft.data[covariate])
    elif way != "response" and kind_of(node) in ORDERED and not node.bound:
        (edge,) = draft.quantiles(node, 0.4)
        right = _first_of(node)
        draft.add(draft.choose(f"lost ~ {right} I({edge:g},)", f"lost ~ {right}; over ~ dinterval(lost, {edge:g})"))
        draft.data.update({"over": 1} if draft.statements[-1].name == "over" else {})
        draft.touched.append("lost")
    else:
        row = draft.rng.integers(len(list(node.counters()))) if node.loops.count(" in ") == 1 else 0

        def lose(data):
            data[node.name][row if node.loops else ...] = np.nan

        draft.edits.append(lose)


def _first_of(statement):
    """The right side, at the first values of its loops."""
    counters = next(statement.counters())
    return re.sub(r"\b[a-z]\b", lambda letter: str(counters.get(letter[0], letter[0])), statement.right)


def total(draft):
    """An observed sum of unknowns."""
    counts = [s for s in draft.unknowns(("count", "binary", "table")) if s.name not in draft.apart]
    node = draft.below()
    element = draft.element(node)
    rate = f"exp({element} / 3)" if kind_of(node) == "real" else f"0.5 + {element}"
    ways = ["counts", "weighted", "continuous", "tables", *["own"] * 3 * bool(counts)]
    match draft.choose(*ways):
        case "counts":
            draft.add(f"c1 ~ dpois({rate}); c2 ~ dbin(0.4, 3); yt ~ dsum(c1, c2)")
        case "weighted":
            a, b, c = draft.choose((2, 3, 5), (3, 2, 7), (1, 2, 3))
            draft.add(f"c1 ~ dpois({rate}); c2 ~ dpois(1.5); c3 ~ dpois(0.7)")
            draft.add(f"p1 <- {a} * c1; p2 <- {b} * c2; p3 <- {c} * c3; yt ~ dsum(p1, p2, p3)")
        case "continuous":
            draft.add(f"rest ~ {draft.choose('dnorm(0, 1)', 'dgamma(3, 2)')}; yt ~ dsum({element}, rest)")
            draft.aside.add("rest")
        case "tables":
            draft.add(f"pw[1] <- {rate}; pw[2] <- 1; pw[3] <- 2; t1[1:3] ~ dmulti(pw[1:3], 2)")
            draft.add("t2[1:3] ~ dmulti(alpha[1:3], 2); yt[k] ~ dsum(t1[k], t2[k]) for k in 1:3")
        case "own":
            terms = dict.fromkeys(draft.element(draft.choose(*counts)) for _ in range(3))
            draft.add(f"c1 ~ dpois(1); yt ~ dsum({', '.join(terms)}, c1)")
    draft.touched += ["c1", "t1"]


def recursion(draft):
    """A series driven by innovations, in which a node of the model is the drift, the scale or the memory."""
    node = draft.below((*CONTINUOUS, "binary"))
    z = draft.element(node)
    steps = [f"0.7 * lv[k - 1] + 0.3 * {z} + 0.5 * ev[k]", f"0.8 * lv[k - 1] + {z} * ev[k]"]
    if kind_of(node) != "real":
        steps += [steps[1], f"0.8 * lv[k - 1] + {z} * ev[k] + step(k - 4) * 0.2 * {z} * {z} * ev[k]"]
    if kind_of(node) in ("unit", "binary"):
        steps += [f"{z} * lv[k - 1] + ev[k]"]
    draft.add("lv[1] ~ dnorm(0, 1); ev[k] ~ dnorm(0, 2) for k in 2:8")
    draft.add(f"lv[k] <- {draft.choose(*steps)} for k in 2:8; yr[k] ~ dnorm(lv[4 * k], 0.6) for k in 1:2")
    draft.touched.append("ev")


def ties(draft):
    """Tests of values that are equal with a probability above 0."""
    node = draft.node()
    z, (middle,) = draft.element(node), draft.quantiles(node, 0.5)
    positive = f"exp({z} / 3)" if kind_of(node) == "real" else f"(0.3 + {z})"
    match draft.choose("residuals", "best", "power", "clipped"):
        case "residuals":
            residual = draft.choose("(# - mt[i]) / sqrt(mt[i])", "pow(# - mt[i], 2) / mt[i]", "# * log(mt[i]) - mt[i]")
            draft.add(f"mt[i] <- {positive} * E[i] for i in 1:2; yc[i] ~ dpois(mt[i]) for i in 1:2")
            draft.add(f"rep[i] ~ dpois(mt[i]) for i in 1:2; fit[i] <- {residual.replace('#', 'yc[i]')} for i in 1:2")
            draft.add(f"refit[i] <- {residual.replace('#', 'rep[i]')} for i in 1:2")
            draft.add("tie[i] <- step(refit[i] - fit[i]) for i in 1:2")
            draft.aside.add("rep")
        case "best":
            draft.add(f"gain[1] <- 0.3 * {z} + 0.1; gain[2] <- {middle:g} * 0.2 + 0.1 * {z} + 0.1")
            draft.add("tie[k] <- step(gain[k] - max(gain[1], gain[2])) for k in 1:2")
        case "power":
            draft.add(f"flow <- pow(max({z} - {middle:g}, 0), 1.5); tie <- 1 - step(-flow); yc ~ dnorm(tie, 1)")
        case "clipped":
            draft.add(f"held <- min(0.7 * {z}, {0.7 * middle:.2f}); tie <- equals(held, {0.7 * middle:.2f})")
            draft.add("yc ~ dbern(0.2 + 0.6 * tie)")
    draft.shown.append("tie")


def edge_data(draft):
    """Counts that are all 0 or all at their limit, or measurements that are all equal."""
    node = draft.observation(lambda s: not s.bound and kind_of(s) in ("count", "binary", "real", "table"))
    if not node or draft.rng.random() < 0.25:
        z = draft.element(draft.below())
        draft.add(f"bg ~ dgamma(4, 4); yz[i] ~ dpois(bg {draft.choose('+', '-')} 0.5 * {z}) for i in 1:2")
        node = draft.statements[-1]
    limit = node.arguments[-1] if node.distribution == "dbin" else "1" if node.distribution == "dbern" else "0"
    value = draft.choose(0, int(limit) if limit.isdigit() else 0)

    def flatten(data):
        values = data[node.name]
        if node.distribution == "dmulti":
            values[..., 0] = values.sum(-1)
            values[..., 1:] *= 0
        else:
            values[...] = values * 0 + value  # what is missing stays so

    draft.edits.append(flatten)


def forward_node(draft):
    """A replicate of an observation, and a prediction below an unknown."""
    node = draft.observation(lambda s: s.distribution not in ("dsum", "dinterval"))
    draft.statements.append(replace(node, target="again" + node.subscripts))
    draft.add(f"next ~ dnorm({draft.element(draft.node(ORDERED))}, 2); then ~ dbern(ilogit(next))")
    draft.aside.add("again")
    draft.touched.append("next")


def chosen_sampler(draft):
    """The user's own choice of update."""
    kind = draft.choose("slice", "metropolis", "nuts")
    kinds = CONTINUOUS if kind == "nuts" else (*ORDERED, "binary", "category", "table", "simplex", "matrix")
    draft.sampler.update(dict.fromkeys((draft.node(kinds).name for _ in range(draft.choose(1, 3))), kind))


FEATURES = {
    feature.__name__.replace("_", " "): feature
    for feature in (
        *(active_bound, idle_bound, constraint, switch, rising_uniform, unknown_scale, cut, missing_data),
        *(total, recursion, ties, edge_data, forward_node, chosen_sampler),
    )
}
