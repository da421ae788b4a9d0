# Modules, factories, seeds and files. pybugs chooses its own samplers, so modules and factories are only remembered.

IS_STAND_IN <- TRUE

# Wrappers refuse to set a factory that is not listed, so these are JAGS's names.
FACTORIES <- list(
  sampler = c(
    "mix::LDA", "mix::DirichletCat", "mix::TemperedMix", "glm::Holmes-Held", "glm::Generic", "glm::ScaledWishart",
    "glm::ScaledGamma", "bugs::BinomSlice", "bugs::RW1", "bugs::Censored", "bugs::Sum", "bugs::DSum", "bugs::Conjugate",
    "bugs::Dirichlet", "bugs::MNormal", "base::Finite", "base::Slice"
  ),
  monitor = c("dic::WAIC", "dic::PDTrace", "dic::PD", "dic::Deviance", "base::Variance", "base::Mean", "base::Trace"),
  rng = c("lecuyer::RngStream", "base::BaseRNG")
)

chosen <- list2env(list(modules = c("basemod", "bugs"), switched_off = character()))

list.modules <- function() chosen$modules

load.module <- function(name, path, quiet = FALSE) {
  chosen$modules <- union(chosen$modules, name)
  invisible()
}

unload.module <- function(name, quiet = FALSE) {
  chosen$modules <- setdiff(chosen$modules, name)
  invisible()
}

list.factories <- function(type) {
  factory <- FACTORIES[[match.arg(type, names(FACTORIES))]]
  data.frame(factory = factory, status = !factory %in% chosen$switched_off)
}

set.factory <- function(name, type, state) {
  chosen$switched_off <- if (as.logical(state)) setdiff(chosen$switched_off, name) else c(chosen$switched_off, name)
  invisible()
}

parallel.seeds <- function(factory, nchain) ask_python("rjags.new_seeds", list(chains = nchain))

jags.version <- function() package_version(ask_python("rjags.version"))

read.data <- function(file, format = c("jags", "bugs")) ask_python("rjags.read_data", list(path = path.expand(file)))

read.jagsdata <- function(file) read.data(file)

read.bugsdata <- function(file) read.data(file)

# Where R2jags was installed beside the real rjags, it holds a copy of a function that calls JAGS's compiled code.
mend_r2jags <- function(...) {
  namespace <- asNamespace("R2jags")
  if (exists(".update.jags", namespace, inherits = FALSE)) {
    unlockBinding(".update.jags", namespace)
    assign(".update.jags", update.jags, namespace)
  }
}

# Most of runjags's methods run a program, and do not go through rjags.
redirect_runjags <- function(...) {
  path <- getOption("pybugs.jags", "")
  if (isTRUE(file.exists(path))) asNamespace("runjags")$runjags.options(jagspath = path)
}

.onLoad <- function(libname, pkgname) {
  if (is.null(getOption("jags.pb"))) options(jags.pb = "text")
  setHook(packageEvent("R2jags", "onLoad"), mend_r2jags)
  setHook(packageEvent("runjags", "onLoad"), redirect_runjags)
  if (isNamespaceLoaded("runjags")) redirect_runjags()
}
