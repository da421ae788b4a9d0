\name{run}
\alias{run}
\title{Fit a BUGS model}
\description{
Draws from the posterior of a model that is written for WinBUGS, OpenBUGS, JAGS or NIMBLE. With no \code{iterations},
four chains run until their results can be trusted.
}
\usage{
run(model, data = NULL, monitor = NULL, inits = NULL, chains = NULL,
    iterations = NULL, seed = NULL, ..., dialect = NULL,
    full_conditionals = FALSE, pick = NULL, progress = interactive())
}
\arguments{
  \item{model}{The path of a file, the model's text, an R function whose body is the model, or \code{nimbleCode}.}
  \item{data}{A named list, a data frame, the path of a file, or an unnamed list of these. A factor stands for its
    codes, a named data frame for a matrix, and \code{NA} for a missing value.}
  \item{monitor}{Variables, elements or slices, such as \code{"b[2,]"}. By default, the scalars and small arrays.}
  \item{inits}{Starting values: a named list for the first chain, a list with one for each chain, or a function that
    returns one and may take the argument \code{chain}. Any that are missing are found.}
  \item{chains}{By default 4, or 1 if \code{iterations} is given.}
  \item{iterations}{For each chain, after burn-in and before thinning.}
  \item{seed}{By default it is drawn from R's generator, so \code{set.seed} makes a run repeatable.}
  \item{\dots}{Further arguments of Python's \code{Model.sample}, such as \code{burnin}, \code{thin},
    \code{until_precise}, \code{max_iterations} and \code{threads}.}
  \item{dialect}{\code{"bugs"}, \code{"jags"}, \code{"jags3"} or \code{"nimble"}, for a text that they would read
    differently. By default it is worked out.}
  \item{full_conditionals}{Whether to read the statements of a directed cycle as full conditionals.}
  \item{pick}{The numbers of the blocks to use, where a document has several models or data sets.}
  \item{progress}{Whether to show a bar.}
}
\value{
A fit, with these parts:
  \item{table}{A data frame with a row for each node.}
  \item{mcmc}{The draws, as an \code{mcmc.list}.}
  \item{converged, problems}{Whether the results can be trusted, and if not, why.}
  \item{interrupted}{Whether Ctrl-C cut the run short.}
  \item{seed}{The seed that was used.}

Each method of Python's \code{Samples} is there too, as in \code{fit$dic()}, \code{fit$loo()} and
\code{fit$report("fit.html")}. \code{update(fit, 1000)} returns a longer fit, also after \code{saveRDS} and
\code{readRDS}. \code{as.matrix}, \code{coda::as.mcmc.list} and \code{posterior::as_draws} give the draws.

Errors have the class \code{pybugs_error}, and warnings \code{pybugs_warning}. A warning about convergence also has
\code{pybugs_convergence_warning}.
}
\examples{
model <- function() {
  successes ~ dbin(p, trials)
  p ~ dbeta(1, 1)
}
\dontrun{
fit <- run(model, list(successes = 7, trials = 20))
fit$table["p", "mean"]
}
}
