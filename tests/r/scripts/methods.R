# What Python's Samples and its tables can do is reached with `$`.
text <- "model { for (i in 1:2) { for (j in 1:3) { y[i, j] ~ dnorm(d[j], 1) } }  for (j in 1:3) { d[j] ~ dnorm(0, t) } }"
y <- rbind(c(-2, 0, 2), c(-1, 0, 1))
fit <- pybugs::run(text, list(y = y, t = 1), c("d", "gap=d[3]-d[1]"), iterations = 2000, chains = 2, seed = 1)
near(fit$table["gap", "mean"], 2, fit$table["gap", "MC error"])

draws <- fit$evaluate("2 * d[]")
same(dim(draws), c(2L, 2000L, 3L))
same(draws[2, , 3], 2 * c(fit$mcmc[[2]][, "d[3]"]))
same(coda::varnames(fit$draws_of("d[2:3]")), c("d[2]", "d[3]"))
same(dim(fit$log_likelihood()$y), c(2L, 2000L, 2L, 3L))
stopifnot("hpd90lo" %in% names(summary(fit, hpd = 90)), is.null(fit$nonsense), "pD" %in% names(fit$dic()))
stopifnot(all(c("pD", "popt") %in% rownames(fit$penalties())), nrow(fit$sensitivity()) > 0)

ranks <- fit$ranks("d", best = "highest")
same(apply(ranks$probabilities, 1, which.max), 3:1)
league <- fit$contrasts("d")$league(digits = 2)
stopifnot(identical(dim(league), c(3L, 3L)), is.character(league[[1]]))

# Labels keep their places in a matrix.
by_column <- suppressWarnings(fit$waic(by = list(y = matrix(c("a", "b", "c"), 2, 3, byrow = TRUE))))
same(nrow(by_column$pointwise), 3L)
stopifnot(which.max(by_column$pointwise[[1]]) == 2)

exact <- function(t) sum(apply(y, 2, function(v) {
  covariance <- diag(2) + 1 / t
  -log(2 * pi) - log(det(covariance)) / 2 - sum(v * solve(covariance, v)) / 2
}))
other <- pybugs::run(text, list(y = y, t = 4), iterations = 2000, chains = 2, seed = 2)
factor <- fit$evidence()$difference(other$evidence())
near(factor[[1]], exact(1) - exact(4), factor[[2]] + 1e-9)

fit$write_csv("draws.csv")
same(nrow(read.csv("draws.csv")), 4000L)
refused(fit$ranks("nothing"), "nothing")
closeAllConnections()
refused(ranks$probabilities, "make it again")
same(fit$evaluate("2 * d[]"), draws)
