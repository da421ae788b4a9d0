# pybugs::run().

as_code <- function(call) {
  paste(deparse(call, width.cutoff = 500, control = "digits17"), collapse = "\n")
}

model_source <- function(model) {
  if (is.function(model)) return(list(text = paste("model <- function()", as_code(body(model)))))
  if (is.call(model)) return(list(text = paste0("nimbleCode(", as_code(model), ")")))
  if (inherits(model, "connection")) model <- readLines(model, warn = FALSE)
  if (!is.character(model) || !length(model)) fail("a model is a file, text, an R function or nimbleCode")
  is_path <- length(model) == 1 && (!grepl("[{\n]", model) || (nchar(model, "bytes") < 1000 && file.exists(model)))
  if (is_path) list(path = path.expand(model)) else list(text = paste(model, collapse = "\n"))
}

run <- function(model, data = NULL, monitor = NULL, inits = NULL, chains = NULL, iterations = NULL, seed = NULL, ...,
                dialect = NULL, full_conditionals = FALSE, pick = NULL, progress = interactive()) {
  if (is.function(inits)) {
    if (is.null(chains)) chains <- if (is.null(iterations)) 4 else 1
    make <- inits
    inits <- lapply(seq_len(chains), function(k) if ("chain" %in% names(formals(make))) make(chain = k) else make())
  }
  if (is.environment(data)) data <- as.list(data)
  if (is.null(seed)) seed <- sample.int(.Machine$integer.max, 1)
  options <- list(monitor = monitor, chains = chains, iterations = iterations, seed = seed, progress = progress, ...)
  if (is.null(options[["threads"]])) options$threads <- getOption("pybugs.threads")
  model_options <- list(dialect = dialect, full_conditionals = full_conditionals, pick = pick, seed = seed)
  arguments <- c(model_source(model), list(data = data, inits = inits, options = options, model_options = model_options))
  handle <- new.env(parent = emptyenv())
  with_handle(ask_python("fits.run", arguments, handle), handle)
}
