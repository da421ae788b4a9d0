# After use_as_jags(), this is the profile of each new R process, so that parallel workers get the stand-in too.
local({
  own <- Sys.getenv("PYBUGS_OWN_PROFILE")
  found <- Filter(file.exists, if (nzchar(own)) own else c(".Rprofile", "~/.Rprofile"))
  if (length(found)) source(found[[1]])

  # Neither a session that an IDE has restarted nor the installation of a package is a worker.
  if (!interactive() && !nzchar(Sys.getenv("R_PACKAGE_NAME"))) {
    .libPaths(c(.libPaths(), strsplit(Sys.getenv("PYBUGS_R_LIBS"), .Platform$path.sep, fixed = TRUE)[[1]]))
    pybugs::use_as_jags(quiet = TRUE)
  }
})
