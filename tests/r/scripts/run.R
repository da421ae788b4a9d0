is_right <- function(fit) near(fit$table["mu", "mean"], 2, fit$table["mu", "MC error"])

as_function <- function() {
  for (i in 1:3) {
    y[i] ~ dnorm(mu, 1)
  }
  mu ~ dnorm(0, 1) %_% T(-20, )
}
as_nimble <- quote({
  for (i in 1:3) y[i] ~ dnorm(mu, sd = 1)
  mu ~ dnorm(0, var = 1)
})
dir.create("a folder")
setwd("a folder")
writeLines(NORMAL, "model.bug")
write.csv(Y, "y.csv", row.names = FALSE)
for (model in list(NORMAL, as_function, as_nimble, "model.bug")) is_right(pybugs::run(model, Y))
is_right(pybugs::run("model.bug", "y.csv"))

set.seed(1)
fit <- pybugs::run(NORMAL, as.data.frame(Y), inits = function(chain) list(mu = chain), chains = 3, iterations = 1000)
set.seed(1)
again <- pybugs::run(NORMAL, Y, inits = lapply(1:3, function(k) list(mu = k)), iterations = 1000)
same(again$mcmc, fit$mcmc)
stopifnot(fit$converged, coda::is.mcmc.list(coda::as.mcmc.list(fit)), coda::nchain(fit$mcmc) == 3)
stopifnot(all.equal(mean(as.matrix(fit)), fit$table$mean), any(grepl("^mu ", capture.output(fit))))
if (requireNamespace("posterior", quietly = TRUE)) same(dim(posterior::as_draws_df(fit)), c(3000L, 4L))

# A longer fit leaves the first as it was, and is the same whichever process makes it.
longer <- update(fit, 500)
same(c(coda::niter(fit$mcmc), coda::niter(longer$mcmc)), c(1000L, 1500L))
same(update(fit, 500)$mcmc, longer$mcmc)
saveRDS(fit, "fit.rds")
closeAllConnections()
same(update(readRDS("fit.rds"), 500)$mcmc, longer$mcmc)

# So many draws come by way of a file.
large <- pybugs::run(NORMAL, Y, iterations = 1e5, chains = 2)
stopifnot(all.equal(mean(as.matrix(large)), large$table$mean), !length(list.files(tempdir(), "parcel")))

refused(pybugs::run("no such.bug"), "no such.bug")
refused(pybugs::run(NORMAL, Y, n.iter = 10), "n_iter")
refused(pybugs::run(NORMAL, Y, iterations = 10.5), "whole number")
stopifnot(inherits(tryCatch(pybugs::run("model { y ~ dnorm(mu, 1) }"), error = identity), "pybugs_model_error"))
warned <- warnings_of(short <- pybugs::run(NORMAL, Y, iterations = 50))
stopifnot(length(warned) == 1, inherits(warned[[1]], "pybugs_convergence_warning"), !short$converged)
