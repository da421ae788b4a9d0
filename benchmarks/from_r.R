# The R side of `python -m benchmarks.from_r`. At each mark it waits for the driver to read the CPU time.
arguments <- commandArgs(trailingOnly = TRUE)
driver <- file("stdin", "r")
mark <- function(figure = 0) {
  cat("MARK", figure, "\n")
  flush(stdout())
  invisible(readLines(driver, 1))
}

if (arguments[[1]] == "adapter") {
  model <- arguments[[2]]
  mark()
  fit <- pybugs::run("model { y ~ dnorm(mu, 1)  mu ~ dnorm(0, 1) }", list(y = 1), seed = 1)
  mark()
  fit <- pybugs::run(model, monitor = "theta", chains = 4, iterations = 2500, seed = 1)
  mark()
  draws <- fit$draws_of("theta")
  mark(sum(lengths(draws)))
  quit()
}

if (arguments[[1]] == "pybugs") pybugs::use_as_jags(quiet = TRUE)
rows <- as.numeric(arguments[[2]])
groups <- as.numeric(arguments[[3]])
kept <- as.numeric(arguments[[4]])

# From here on, this is a script as one would write it for JAGS.
library(jagsUI)
set.seed(1)
group <- rep_len(seq_len(groups), rows)
x <- rnorm(rows)
y <- rbinom(rows, 1, plogis(-0.5 + x + rnorm(groups, 0, 0.8)[group]))
model <- tempfile()
writeLines("model {
  for (i in 1:rows) {
    y[i] ~ dbern(p[i])
    logit(p[i]) <- a + b * x[i] + u[group[i]]
  }
  for (j in 1:groups) { u[j] ~ dnorm(0, tau) }
  a ~ dnorm(0, 0.01)
  b ~ dnorm(0, 0.01)
  sigma ~ dunif(0, 10)
  tau <- pow(sigma, -2)
}", model)
data <- list(y = y, x = x, group = group, rows = rows, groups = groups)
inits <- function() list(a = rnorm(1), b = rnorm(1), sigma = runif(1, 0.5, 2))
fit <- jags(data, inits, c("a", "b", "sigma"), model, n.chains = 3, n.iter = 500 + kept, n.burnin = 500, verbose = FALSE)

mark(min(coda::effectiveSize(fit$samples[, c("a", "b", "sigma")])))
