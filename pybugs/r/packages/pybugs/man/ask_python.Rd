\name{ask_python}
\alias{ask_python}
\title{Call the Python side of pybugs}
\description{
For the stand-in for \pkg{rjags} alone. It may change in any release.
}
\usage{
ask_python(operation, arguments = list(), handle = NULL, into = handle,
           progress = FALSE)
}
\arguments{
  \item{operation}{A module and a function, such as \code{"rjags.update"}.}
  \item{arguments}{A named list.}
  \item{handle}{The environment that stands for a model or fit, and holds all that is needed to rebuild it.}
  \item{into}{The environment that is to stand for it once it has changed.}
  \item{progress}{Whether to show a bar.}
}
\value{
The function's result.
}
\keyword{internal}
