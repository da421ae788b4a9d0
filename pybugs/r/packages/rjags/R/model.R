# Models. pybugs/r/rjags.py does their work.

# `handle` holds the text, the data and the chains' states, so a saved or copied model can always be rebuilt.
as_model <- function(handle) {
  without_seeds <- function(state) state[!startsWith(as.character(names(state)), ".RNG.")]
  model <- list(
    ptr = function() handle,
    data = function() handle$data,
    model = function() handle$text,
    state = function(internal = FALSE) if (internal) handle$states else lapply(handle$states, without_seeds),
    nchain = function() length(handle$states),
    iter = function() handle$iteration,
    sync = function() invisible(),
    recompile = function() invisible(pybugs::ask_python("rjags.recompile", handle = handle))
  )
  structure(model, class = "jags")
}
# Otherwise reading a saved model would load whichever rjags is installed.
environment(as_model) <- baseenv()

handle_of <- function(model) {
  if (!inherits(model, "jags")) stop("this is not a model from jags.model()", call. = FALSE)
  if (!is.environment(handle <- model$ptr())) {
    stop("this model was made by JAGS, so pybugs cannot carry it on. Make it again with jags.model().", call. = FALSE)
  }
  handle
}

ask_model <- function(model, operation, arguments = list(), progress.bar = getOption("jags.pb"), ...) {
  progress <- interactive() && !is.null(progress.bar) && !identical(progress.bar, "none")
  ask_python(paste0("rjags.", operation), arguments, handle_of(model), progress = progress)
}

jags.model <- function(file, data = NULL, inits, n.chains = 1, n.adapt = 1000, quiet = FALSE) {
  if (is.character(file) && !(length(file) == 1 && file.exists(file))) {
    stop("there is no model file called ", file[1], "\nFor a model's text, use textConnection().", call. = FALSE)
  }
  source <- list(name = if (is.character(file)) file else "<model>", text = readLines(file, warn = FALSE))
  if (is.environment(data)) data <- mget(intersect(ask_python("rjags.names", source), names(data)), data)
  if (is.list(data)) data <- Filter(Negate(is.function), as.list(data))
  if (missing(inits)) inits <- NULL
  if (is.function(make <- inits)) {
    inits <- lapply(seq_len(n.chains), function(k) if ("chain" %in% names(formals(make))) make(chain = k) else make())
  }
  handle <- list2env(c(source, list(given = data)), parent = emptyenv())
  ask_python("rjags.new", c(as.list(handle), list(inits = inits, chains = n.chains)), handle)
  model <- as_model(handle)
  if (n.adapt > 0) adapt(model, n.adapt, progress.bar = if (quiet) "none" else getOption("jags.pb"))
  model
}

adapt <- function(object, n.iter, end.adaptation = FALSE, ...) {
  ask_model(object, "adapt", list(iterations = floor(n.iter), end = end.adaptation), ...)
}

update_model <- function(object, n.iter = 1, by, progress.bar = getOption("jags.pb"), ...) {
  invisible(ask_model(object, "update", list(iterations = floor(n.iter)), progress.bar))
}

# R2jags keeps a copy of this function from when it was installed. The copy must work with the real rjags too,
# so it calls whichever method is registered.
update.jags <- function(object, ...) do.call(stats::update, list(object, ...), envir = baseenv())

coef.jags <- function(object, chain = 1, ...) object$state()[[chain]]

variable.names.jags <- function(object, ...) handle_of(object)$variables

list.samplers <- function(object) ask_model(object, "samplers")

print.jags <- function(x, ...) {
  partly <- vapply(x$data(), anyNA, NA)
  listed <- function(heading, chosen) if (any(chosen)) paste(c(heading, names(which(chosen))), collapse = " ")
  writeLines(c("A model for pybugs:", x$model(), listed("Data:", !partly), listed("Data with gaps:", partly)))
  invisible(x)
}
