pybugs::use_as_jags(quiet = TRUE)
m <- jags.model(textConnection(NORMAL), Y, list(.RNG.seed = 1))
work <- function(k, m) list(format(utils::packageVersion("rjags")), mean(rjags::coda.samples(m, "mu", 2000)[[1]]))
check <- function(results) for (result in results) {
  same(result[[1]], "4.99")
  near(result[[2]], 2, 0.5 / sqrt(2000))
}

writeLines("options(own.profile = TRUE)", ".Rprofile")
cluster <- parallel::makeCluster(1)
check(parallel::parLapply(cluster, 1, work, m))
same(parallel::clusterEvalQ(cluster, getOption("own.profile"))[[1]], TRUE)
parallel::stopCluster(cluster)
if (.Platform$OS.type == "unix") check(parallel::mclapply(1:2, work, m, mc.cores = 2))
check(list(work(1, m)))
