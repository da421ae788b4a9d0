"""The model grammar: the trees it builds, the places they keep, and its messages."""

import time

import pytest
from reading import read_text

from pybugs.errors import ReadError, Source
from pybugs.read import parse_model
from pybugs.read.syntax import Call, Chain, Loop, Name, Number, Range


def parse(text, dialect=None):
    return parse_model(Source("m.bug", text), dialect)


def show(node):
    match node:
        case None:
            return ""
        case Number():
            return f"{node.value:g}"
        case Name():
            return node.name + (f"[{','.join(map(show, node.subscripts))}]" if node.subscripts else "")
        case Range():
            return f"({show(node.first)}:{show(node.last)})"
        case Chain():
            return f"({show(node.first)}{''.join(sign + show(term) for sign, term in node.rest)})"
        case Call():
            return f"{node.function}({','.join(map(show, node.arguments))})"


@pytest.mark.parametrize(
    ("written", "tree"),
    [
        ("a - b + c * d / e", "(a-b+(c*d/e))"),
        ("a - (b + c)", "(a-(b+c))"),
        ("2*-3", "(2*-3)"),
        ("2- -a", "(2-neg(a))"),
        ("-2^2", "neg(^(2,2))"),
        ("2^3**2", "^(2,^(3,2))"),
        ("2^-a", "^(2,neg(a))"),
        ("a\n + b\n - c", "(a+b-c)"),
        ("a * X %*% b", "(a*%*%(X,b))"),
        ("a %% 2 + b %/% 3", "(%%(a,2)+%/%(b,3))"),
        ("a < -1 || b >= 2 && !c == d", "||(<(a,-1),&&(>=(b,2),!(==(c,d))))"),
        ("a * !b", "(a*!(b))"),
        ("!a && b", "&&(!(a),b)"),
        ("x[] + x[,] + x[i,,1]", "(x[]+x[,]+x[i,,1])"),
        ("1.E2 + .5 + 1e-3 + 1.0E+3", "(100+0.5+0.001+1000)"),
        ("f() + in.x + format + T + I[1] /* aside */ + C", "(f()+in.x+format+T+I[1]+C)"),
    ],
)
def test_expressions_group_as_in_r(written, tree):
    assert show(parse(f"model{{ z <- {written} }}").statements[0].value) == tree


@pytest.mark.parametrize(
    ("opening", "dialect", "reading", "tree"),
    [
        ("", None, "bugs", "((a+1):(n-1))"),
        ("", "jags", "jags", "(a+(1:n)-1)"),
        ("var x[n];", None, "jags", "(a+(1:n)-1)"),
        ("data { n <- 3 }", None, "jags", "(a+(1:n)-1)"),
        ("var x[n];", "bugs", "bugs", "((a+1):(n-1))"),
    ],
)
def test_the_colon_follows_the_dialect(opening, dialect, reading, tree):
    program = parse(f"{opening}\nmodel{{ for (i in a+1:n-1) {{ x[i] <- 1 }} }}", dialect)
    assert (program.dialect, show(program.statements[0].over)) == (reading, tree)


@pytest.mark.parametrize(
    "text",
    [
        "model{ z <- a > b }",
        "model\n{ z = a > b; }",
        "model;\n{ z < - a > b }",
        "model rats;\n{ z <- a > b }",
        "MODEL { z <- a > b }",
        "model2{ z <- a > b }\n}",
        "model< z <- a > b >",
        "model< z <- a > b > DATA list(a = 1)",
        "model<\n z <- a >\n b\n>\nProse in which a > b.",
        'text <- "model { z <- a > b }"',
        'cat("\nmodel { z <- a > b }\n", file = "m.txt")',
        "my.model <- function() { z <- a > b }",
    ],
)
def test_ways_to_frame_a_model(text):
    (statement,) = parse(text).statements
    assert (statement.target.name, show(statement.value)) == ("z", ">(a,b)")


def test_bounds_are_told_from_nodes_with_their_names():
    text = "model{ a ~ dexp(1) I (0,) I ~ dexp(1) T[1] ~ dexp(1)C(,2) C <- 1 b ~ dexp(1) %_% T(1, T[1]) }"
    statements = parse(text).statements
    assert [statement.target.name for statement in statements] == ["a", "I", "T", "C", "b"]
    bounds = [getattr(statement, "bounds", None) for statement in statements]
    shown = [bound and (bound.kind, show(bound.lower), show(bound.upper)) for bound in bounds]
    assert shown == [("I", "0", ""), None, ("C", "", "2"), None, ("T", "1", "T[1]")]


def test_keywords_can_name_arrays():
    program = parse("model{\nmodel[1] <- 1\ndata[1] <- 2\nvar <- 3\n}")
    assert [statement.target.name for statement in program.statements] == ["model", "data", "var"]
    assert program.dialect == "bugs"


def test_links_rates_and_integrands():
    statements = parse("model{ logit(p[i]) <- a D(C[1], t[i]) <- b F(x) <- c }").statements
    heads = [(statement.link, show(statement.target), show(statement.wrt)) for statement in statements]
    assert heads == [("logit", "p[i]", ""), ("D", "C[1]", "t[i]"), ("F", "x", "")]


def test_jags_and_classic_headers():
    jags = parse("var x[n, 2],\n y;\ndata { for (i in 1:2) { n <- 2 } }\nmodel { y <- 1 }")
    assert [show(name) for name in jags.declarations] == ["x[n,2]", "y"]
    assert isinstance(jags.data_statements[0], Loop)
    classic = parse("model rats;\nconst N = 3, T = 5;\nvar y[N];\n{ y[1] <- 1; }")
    assert [show(constant.value) for constant in classic.data_statements] == ["3", "5"]
    assert (classic.dialect, show(classic.declarations[0])) == ("bugs", "y[N]")


def test_typeset_text_keeps_the_users_columns():
    line = " e\ufb00ect \u2190 2\u00a0\u2217 \u2212si\u00adze \u2013 last"
    (statement,) = parse(f"Prose with a \ufb01gure\r\nmodel{{\r\n{line}\r\n}}").statements
    assert (statement.target.name, show(statement.value)) == ("effect", "((2*neg(size))-last)")
    place = statement.value.rest[0][1].place
    assert (place.line, place.column) == (3, line.index("last") + 1)


@pytest.mark.parametrize(
    ("body", "place", "words"),
    [
        ("m <- x[i)", "2:9", "']' must close the '['"),
        ("y ~ dnorm(0, 1\nz ~ dnorm(0, 1)", "2:10", "still open"),
        ("y ~ dnorm(0 1)", "2:13", "missing between '0' and '1'"),
        ("y <- step(x[1] = 0)", "2:16", "write =="),
        ("y <- x[k = 1]", "2:8", "write =="),
        ("y <- 2L", "2:6", "2 * L"),
        ("y ~ T(dexp(1), upper = 2)", "2:5", "its two bounds"),
        ("y <- 1 else y <- 2", "2:8", "follows no 'if'"),
        ("f <- nimbleFunction(run = function(x) { x })", "2:39", "docs/extending.md"),
        ("y ~ dnorm(0, )", "2:14", "value is missing"),
        ("y ~ dflat", "3:1", "arguments in brackets"),
        ("y ~ dnorm(0, 1) T(0)", "2:20", "two bounds"),
        ("y <- a T(0, )", "2:8", "follow a distribution"),
        ("y <- if (a > 0) 1 else 0", "2:6", "no 'if'"),
        ("for (i = 1:3) { y <- 1 }", "2:8", "for (i in 1:n)"),
        ("y <- x[1][2]", "2:10", "x[i, j]"),
        ("y <- 2 (a + b)", "2:8", "operator is missing"),
        ("y <- a +", "2:8", "value is missing after '+'"),
        ("y <- a +\nz <- 1", "3:3", "operator with nothing after it"),
        ("y <- step(x<-1)", "2:12", "x < -1"),
        ("y <- a < b < c", "2:12", "&&"),
        ("y <- 10\u00b2", "2:8", "x^2"),
        ("y <- a $ b", "2:8", "'$'"),
        ("y <- 1 /* open", "2:8", "never closed"),
        ("y <- 1e999", "2:6", "too large"),
        ("the priors\ny <- 1", "2:5", "comment its '#'"),
        ("D(y) <- 1", "2:1", "its time"),
        ("for (i in 1:3) { y[i] <- 1", "1:6", "never closed"),
        ("y <- 1 }\nz ~ dnorm(0, 1)", "3:1", "outside the model, which ends on line 2"),
        ("y <- 1 }\nz <- 2", "3:1", "outside the model"),
    ],
)
def test_slips_are_named_at_their_place(body, place, words):
    with pytest.raises(ReadError) as caught:
        read_text(f"model{{\n{body}\n}}")
    assert str(caught.value).startswith(f"m.bug:{place}: ")
    assert words in str(caught.value)


def test_a_missing_last_brace_is_named_when_the_data_follow():
    with pytest.raises(ReadError, match="lacks a closing '}'"):
        read_text("model{\n y ~ dexp(1)\nDATA\nlist(y = 1)")


def test_a_long_sum_is_flat():
    value = parse("model{ z <- " + " + ".join(["a * b"] * 5000) + " }").statements[0].value
    assert len(value.rest) == 4999


@pytest.mark.parametrize(
    "deep", ["(" * 10**4 + "1" + ")" * 10**4, "-" * 10**4 + "a", "a^" * 10**4 + "a", "x[" * 10**4, "a||" * 10**4 + "a"]
)
def test_deep_nesting_is_refused_quickly(deep):
    start = time.process_time()
    with pytest.raises(ReadError, match="more than 100 levels"):
        parse(f"model{{ z <- {deep} }}")
    assert time.process_time() - start < 2
