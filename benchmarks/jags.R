# Runs the job that engines.py wrote to a folder, and leaves there the CPU times and the draws.
source("benchmarks/arguments.R")

# A file holds the number of dimensions, the dimensions, and the values with the first index fastest.
read_array <- function(path) {
  x <- readBin(path, "double", file.size(path) / 8)
  values <- x[-seq_len(x[1] + 1)]
  values[is.nan(values)] <- NA
  if (x[1] > 1) array(values, x[1 + seq_len(x[1])]) else values
}
read_folder <- function(folder) sapply(dir(folder), function(name) read_array(file.path(folder, name)), simplify = FALSE)
data <- read_folder("data")
inits <- c(read_folder("inits"), list(.RNG.name = "base::Mersenne-Twister", .RNG.seed = 1))

cpu <- function(step) sum(system.time(step, gcFirst = FALSE)[1:2])
load <- cpu(model <- suppressWarnings(jags.model("model.bug", data, inits, n.adapt = 0, quiet = TRUE)))
burn <- cpu({
  if (burnin > 0) update(model, burnin, progress.bar = "none")
  adapt(model, 0, end.adaptation = TRUE)
})

# With a limit on the time, each stretch is at most as long as all before it, and ends near the limit.
limit <- readBin("limit", "double")
stretches <- list()
done <- sampling <- 0
while (done < iterations && sampling < 0.95 * limit) {
  affordable <- if (is.finite(limit)) max(10, min(done, done * (limit / max(sampling, 1e-3) - 1))) else Inf
  count <- floor(min(iterations - done, affordable))
  sampling <- sampling + cpu(draws <- jags.samples(model, monitors, count, progress.bar = "none"))
  stretches <- c(stretches, list(draws))
  done <- done + count
}

used_glm <- any(startsWith(as.character(names(list.samplers(model))), "glm::"))
writeBin(as.double(c(load, burn, sampling, done, used_glm)), "figures")

# The last two dimensions are the iteration and the chain.
last_index_fastest <- function(x) {
  rank <- length(dim(x)) - 2
  as.double(aperm(unclass(x), c(rank:1, rank + 1:2)))
}
for (k in seq_along(monitors)) {
  writeBin(unlist(lapply(stretches, function(draws) last_index_fastest(draws[[monitors[k]]]))), paste0("draws", k))
}
