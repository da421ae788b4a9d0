# The progress bar shows that the work has begun. The test reads it, and presses Ctrl-C.
pybugs::use_as_jags(quiet = TRUE)
warned <- warnings_of(fit <- pybugs::run(NORMAL, Y, iterations = 1e10, thin = 1e4, progress = TRUE))
stopifnot(fit$interrupted, coda::niter(fit$mcmc) > 0, grepl("interrupted", conditionMessage(warned[[1]])))

message("\nsecond")
m <- jags.model(textConnection(NORMAL), Y, list(.RNG.seed = 1))
endless <- function() pybugs::ask_python("rjags.update", list(iterations = 1e11), m$ptr(), progress = TRUE)
same(tryCatch(endless(), interrupt = function(condition) "stopped"), "stopped")
near(mean(coda.samples(m, "mu", 2000)[[1]]), 2, 0.5 / sqrt(2000))
