# Putting the stand-in for rjags in place, for this process and those that it starts.

STAND_IN <- "rjags"

# For functions that run the program `jags`, such as R2jags::jags2().
put_jags_on_path <- function() {
  if (!isTRUE(file.exists(program("jags")))) return()
  dir.create(folder <- tempfile("pybugs-programs"))
  file.copy(program("jags"), file.path(folder, sub("^pybugs-", "", basename(program("jags")))))
  Sys.setenv(PATH = paste(folder, Sys.getenv("PATH"), sep = .Platform$path.sep))
}

use_as_jags <- function(quiet = FALSE) {
  library <- system.file("stand-in", package = "pybugs")
  if (!nzchar(library)) fail('the stand-in for rjags needs coda. Run install.packages("coda"). ', REINSTALL)
  if (isNamespaceLoaded(STAND_IN) && is.null(asNamespace(STAND_IN)$IS_STAND_IN)) {
    fail("the real rjags is already loaded. Restart R, and call pybugs::use_as_jags() before any library().")
  }
  options(pybugs.jags = program("jags"))
  # R prefers an attached package to any on its path. At the front, this library would receive install.packages().
  .libPaths(c(.libPaths(), library))
  if (!"package:coda" %in% search()) attachNamespace("coda")
  if (!"package:rjags" %in% search()) attachNamespace(loadNamespace(STAND_IN, c(library, .libPaths())))
  profile <- system.file("worker.R", package = "pybugs")
  if (Sys.getenv("R_PROFILE_USER") != profile) {
    Sys.setenv(PYBUGS_OWN_PROFILE = Sys.getenv("R_PROFILE_USER"), R_PROFILE_USER = profile)
    put_jags_on_path()
  }
  Sys.setenv(PYBUGS_R_LIBS = paste(c(dirname(dirname(library)), .libPaths()), collapse = .Platform$path.sep))
  if (!quiet && is.null(session$announced)) message("In this R session, rjags runs on pybugs instead of JAGS.")
  session$announced <- TRUE
  invisible()
}
