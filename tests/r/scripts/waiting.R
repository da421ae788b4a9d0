# A default run that never ends. The test reads what it waits for, and ends the process.
ridge <- "model { for (k in 1:2) { b[k] ~ dnorm(0, 1) }  y ~ dnorm(b[1] + b[2], 1.0E9) }"
pybugs::run(ridge, list(y = 1), sampler = list(b = "slice"), max_iterations = 1e12, progress = TRUE)
