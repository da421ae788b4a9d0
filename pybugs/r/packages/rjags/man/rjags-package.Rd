\name{rjags-package}
\alias{rjags}
\alias{rjags-package}
\alias{jags.model}
\alias{adapt}
\alias{jags.samples}
\alias{coda.samples}
\alias{dic.samples}
\alias{diffdic}
\alias{list.samplers}
\alias{load.module}
\alias{unload.module}
\alias{list.modules}
\alias{list.factories}
\alias{set.factory}
\alias{parallel.seeds}
\alias{jags.version}
\alias{read.data}
\alias{read.jagsdata}
\alias{read.bugsdata}
\alias{LINE}
\title{The stand-in for rjags}
\description{
\code{pybugs::use_as_jags()} has loaded this package in the place of \pkg{rjags}. Its functions take the same arguments
and return the same classes, but pybugs makes the draws. The page \dQuote{From R} in the manual of pybugs lists the
differences.
}
