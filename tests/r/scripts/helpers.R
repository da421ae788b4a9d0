# Each script is run with these, and fails at the first check that does.
options(warn = 2)
set.seed(1)

near <- function(found, exact, error) {
  if (length(found) != length(exact) || !isTRUE(all(abs(found - exact) <= 5 * error))) {
    stop("found ", toString(found), " where ", toString(exact), " is right")
  }
}

same <- function(found, wanted) {
  if (!identical(found, wanted)) stop("found ", deparse1(found), " where ", deparse1(wanted), " is right")
}

refused <- function(code, words) {
  said <- tryCatch({ code; "no error" }, error = conditionMessage)
  if (!grepl(words, said, fixed = TRUE) || grepl("Traceback", said)) stop("wanted '", words, "', but got: ", said)
}

warnings_of <- function(code) {
  found <- list()
  withCallingHandlers(code, warning = function(warning) {
    found[[length(found) + 1]] <<- warning
    invokeRestart("muffleWarning")
  })
  found
}

copied <- function(x) unserialize(serialize(x, NULL))

# The posterior of mu is normal, with mean 2 and sd 1/2.
NORMAL <- "model { for (i in 1:3) { y[i] ~ dnorm(mu, 1) }  mu ~ dnorm(0, 1) }"
Y <- list(y = c(1, 3, 4))
