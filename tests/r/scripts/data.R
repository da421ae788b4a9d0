# Values reach a model as R holds them.
echo <- function(text, data, monitor) {
  fit <- pybugs::run(paste("model { u ~ dnorm(0, 1)", text, "}"), data, monitor, iterations = 1000)
  as.matrix(fit)[1, ]
}

cube <- array(pi * 1:24, 2:4)
same(unname(echo("a <- x[2, 1, 3]  b <- x[1, 3, 2]", list(x = cube), c("a", "b"))), c(cube[2, 1, 3], cube[1, 3, 2]))
same(unname(echo("a <- g[1] + 10 * ok[2]", list(g = factor(c("z", "b")), ok = c(FALSE, TRUE)), "a")), 12)
same(unname(echo("a <- d[2, 1]", list(d = data.frame(p = c(1, 7), q = 3:4)), "a")), 7)
same(unname(echo("a <- p[2] * n", list(data.frame(p = c(1, 7), label = c("k", "l")), n = 2L), "a")), 14)
same(unname(echo("a <- n[2]", list(n = table(c("k", "l", "l"))), "a")), 2)
same(unname(echo("a <- m[1, 2] + v[1]", list(m = matrix(1:2, 1), v = 5), "a")), 7)

for (missing in list(NA, NA_integer_, NA_real_, NaN)) {
  y <- c(TRUE, TRUE, missing)
  fit <- pybugs::run("model { for (i in 1:3) { y[i] ~ dbern(p) }  p ~ dbeta(1, 1) }", list(y = y), c("p", "y[3]"))
  near(fit$table$mean, c(3 / 4, 3 / 4), fit$table[["MC error"]])
}

same(unname(echo("a <- x", list(x = "0.01"), "a")), 0.01)
refused(echo("a <- x", list(x = "five"), "a"), "x holds text")
refused(echo("a <- x", list(x = Sys.Date()), "a"), "x holds text, dates")
refused(echo("a <- x", list(x = mean), "a"), "not numbers")
refused(echo("a <- x[1]", list(x = list(1, 2)), "a"), "x is a list")
refused(pybugs::run(NORMAL, c(y = 1)), "must be a list with names")
refused(pybugs::run(NORMAL, list(1:3)), "must be a list with names")
