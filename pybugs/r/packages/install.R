# Run by `pybugs install-r`. Its arguments are the folder of sources, a file for the report, and perhaps a library.
arguments <- commandArgs(trailingOnly = TRUE)
if (getRversion() < "4.0") stop("pybugs needs R 4.0 or later, and this is ", getRversion(), call. = FALSE)

writable <- .libPaths()[file.access(.libPaths(), 2) == 0]
personal <- path.expand(strsplit(Sys.getenv("R_LIBS_USER"), .Platform$path.sep, fixed = TRUE)[[1]])
library <- c(arguments[-(1:2)], writable, personal)[[1]]

install <- function(package, into) {
  dir.create(into, showWarnings = FALSE, recursive = TRUE)
  if (file.access(into, 2) != 0) stop("cannot write to the library ", into, call. = FALSE)
  paths <- shQuote(c(paste0("--library=", into), file.path(arguments[[1]], package)))
  if (system2(file.path(R.home("bin"), "R"), c("CMD", "INSTALL", "--no-test-load", paths)) != 0) quit(status = 1)
}

Sys.setenv(R_LIBS = paste(c(library, .libPaths()), collapse = .Platform$path.sep))
install("pybugs", library)
has_coda <- nzchar(system.file(package = "coda", lib.loc = c(library, .libPaths())))
if (has_coda) install("rjags", file.path(library, "pybugs", "stand-in"))
writeLines(enc2utf8(c(library, if (!has_coda) "coda")), arguments[[2]], useBytes = TRUE)
