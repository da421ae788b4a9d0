\name{use_as_jags}
\alias{use_as_jags}
\title{Run rjags, and the packages built on it, on pybugs}
\description{
Loads a stand-in under the name \pkg{rjags}, for this R process and the parallel workers that it starts. Call it at the
top of a script, before any package that uses JAGS is loaded. Neither JAGS nor \pkg{rjags} need be installed, and if
they are, they are not changed. To go back to JAGS, restart R.
}
\usage{
use_as_jags(quiet = FALSE)
}
\arguments{
  \item{quiet}{Whether to leave out the message that says so.}
}
\value{
\code{NULL}, invisibly.
}
\examples{
\dontrun{
pybugs::use_as_jags()
library(jagsUI)
}
}
