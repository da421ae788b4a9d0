libraries <- .libPaths()
said <- capture.output({ pybugs::use_as_jags(); pybugs::use_as_jags() }, type = "message")
library(rjags)
stopifnot(length(said) == 1, packageVersion("rjags") == "4.99", .libPaths()[[1]] == libraries[[1]])
new_model <- function(text = NORMAL, data = Y, ...) jags.model(textConnection(text), data, ...)

# Names, order and shapes.
text <- "model {
  for (j in 1:2) { for (k in 2:3) { b[j, k] <- 10 * j + k + 0 * Z } }
  Z ~ dnorm(0, 1)  one[1] ~ dnorm(0, 1)
}"
m <- new_model(text, NULL, n.chains = 2, n.adapt = 100)
draws <- coda.samples(m, c("one", "b", "Z"), 1000, thin = 3)
same(varnames(draws), c("Z", "b[1,2]", "b[2,2]", "b[1,3]", "b[2,3]", "one"))
same(unname(draws[[2]][5, 2:5]), c(12, 22, 13, 23))
same(c(mcpar(draws[[1]]), m$iter()), c(103, 1099, 3, 1099))
same(unname(coda.samples(m, "b", 1, na.rm = FALSE)[[1]][1, ]), c(NA, NA, 12, 22, 13, 23))
arrays <- jags.samples(m, c("b", "b[2,2:3]"), 4)
same(dim(arrays$b), c(2L, 3L, iteration = 4L, chain = 2L))
same(summary(arrays$b, mean)$stat, rbind(c(NA, 12, 13), c(NA, 22, 23)))
same(as.mcmc.list(arrays[[2]])[[2]][1, ], c("b[2,2]" = 22, "b[2,3]" = 23))
same(names(coef(m)), c("Z", "one"))
same(length(warnings_of(coda.samples(m, c("Z", "absent"), 2))), 1L)
refused(coda.samples(m, "absent", 2), "no node called absent")

# Monitors and penalties, against exact values.
m <- new_model(inits = list(.RNG.seed = 1), n.chains = 4, n.adapt = 0)
found <- jags.samples(m, c("mu", "mu", "pD"), 5000, type = c("mean", "variance", "trace"))
near(c(mean(found$mean$mu), mean(found$variance$mu), mean(found$trace$pD)), c(2, 1 / 4, 3 / 4), c(0.004, 0.003, 0.012))
dic <- dic.samples(m, 5000)
same(names(dic$penalty), c("y[1]", "y[2]", "y[3]"))
near(c(sum(dic$deviance), sum(dic$penalty)), c(3 * log(2 * pi) + 6 + 3 / 4, 3 / 4), c(0.02, 0.012))
near(dic.samples(m, 5000, type = "popt")$penalty[["y[2]"]], 2 / 3, 0.04)
stopifnot(sum(dic - dic) == 0, length(capture.output(dic, dic - dic, found, m)) > 10)
refused(dic.samples(new_model(), 10), "two or more")

# Seeds.
seeded <- function(seed, name = "base::Super-Duper") {
  unlist(coda.samples(new_model(inits = list(.RNG.name = name, .RNG.seed = seed), n.chains = 2), "mu", 3))
}
same(seeded(1), seeded(1))
stopifnot(!anyDuplicated(c(seeded(1), seeded(2), seeded(1, "base::Wichmann-Hill"))))
stopifnot(!anyDuplicated(replicate(2, unlist(coda.samples(new_model(), "mu", 1)))))
stopifnot(!anyDuplicated(parallel.seeds("base::BaseRNG", 3)))

# Text is read as JAGS, and a data block's draws outlast the process.
m <- new_model("data { y ~ dnorm(0, 1) } model { z <- y + sum(1:3-1)  u ~ dnorm(0, 1) }", NULL)
saved <- copied(m)
closeAllConnections()
saved$recompile()
same(topenv(environment(saved$state)), baseenv())
near(coda.samples(saved, "z", 1)[[1]][[1]], m$data()$y + 3, 1e-12)

# A copy has chains of its own, and new random numbers.
m <- new_model(data = list2env(c(Y, unused = mean)), inits = function(chain) list(mu = chain), n.chains = 2, n.adapt = 0)
same(c(coef(m, 1)$mu, coef(m, 2)$mu), c(1, 2))
first <- unlist(coda.samples(m, "mu", 5))
twin <- copied(m)
update(m, 20)
stopifnot(!anyDuplicated(c(first, unlist(coda.samples(twin, "mu", 5)))))
same(c(m$iter(), twin$iter()), c(25, 10))
asNamespace("rjags")$update.jags(m, n.iter = 5)
same(m$iter(), 30)
refused(new_model(inits = list(list(mu = 1)), n.chains = 2), "n.chains is 2")

# Chains in different modes get one warning, however often they are asked.
either_side <- function(chain) list(x = 5 * (-1)^chain, .RNG.seed = chain)
m <- new_model("model { y ~ dnorm(x * x, 100)  x ~ dnorm(0, 1) }", list(y = 25), either_side, 16)
warned <- warnings_of(for (i in 1:3) coda.samples(m, "x", 500))
stopifnot(length(warned) == 1, inherits(warned[[1]], "pybugs_convergence_warning"))

load.module("glm")
set.factory("base::Slice", "sampler", FALSE)
stopifnot("glm" %in% list.modules(), sum(!list.factories("sampler")$status) == 1, jags.version() >= "4.3")
stopifnot(length(list.samplers(m)) == 1, setequal(variable.names(m), c("x", "y")))
x <- matrix(c(1:5, NA), 2)
dump("x", "x.R")
stopifnot(all.equal(read.jagsdata("x.R")$x, x))
writeLines("list(x = structure(.Data = c(1, 3, 5, 2, 4, NA), .Dim = c(2, 3)))", "x.txt")
stopifnot(all.equal(read.bugsdata("x.txt")$x, x))
data(LINE)
near(median(unlist(coda.samples(LINE, "beta", 5000))), 0.8, 0.01)
