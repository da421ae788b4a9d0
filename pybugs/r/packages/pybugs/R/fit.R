# Fits and their tables. `$` reaches the methods of the Python objects behind them.

with_handle <- function(value, handle) {
  if (!is.null(value) && !is.null(handle$key)) attr(value, "handle") <- handle
  value
}

as_argument <- function(x) {
  if (!is.null(attr(x, "handle"))) return(structure(attr(x, "handle")$key, class = "pybugs_key"))
  if (is.list(x)) lapply(x, as_argument) else if (is.factor(x)) as.character(x) else x
}

ask_member <- function(owner, name, arguments = list()) {
  handle <- new.env(parent = emptyenv())
  request <- list(name = name, arguments = as_argument(arguments))
  value <- ask_python("fits.member", request, attr(owner, "handle"), into = handle, progress = interactive())
  if (is.null(value)) invisible() else with_handle(value, handle)
}

method_names <- function() {
  if (is.null(session$methods)) session$methods <- ask_python("fits.methods")
  session$methods
}

`$.pybugs_fit` <- function(x, name) {
  if (name %in% names(x) || !name %in% method_names()) x[[name]] else function(...) ask_member(x, name, list(...))
}

`$.pybugs_table` <- function(x, name) {
  handle <- attr(x, "handle")
  if (name %in% names(x) || !name %in% handle$members) return(NextMethod())
  if (name %in% handle$methods) function(...) ask_member(x, name, list(...)) else ask_member(x, name)
}

.DollarNames.pybugs_fit <- function(x, pattern = "") grep(pattern, c(names(x), method_names()), value = TRUE)

summary.pybugs_fit <- function(object, ...) if (...length()) object$summary(...) else object$table

update.pybugs_fit <- function(object, iterations, ...) object$extend(iterations, ...)

as.matrix.pybugs_fit <- function(x, ...) do.call(rbind, x$mcmc)

as.mcmc.list.pybugs_fit <- function(x, ...) x$mcmc

as_draws.pybugs_fit <- function(x, ...) posterior::as_draws_array(x$mcmc)

print.pybugs_table <- function(x, digits = 4, ...) {
  print.data.frame(x, digits = digits, ...)
  writeLines(as.character(attr(x, "notes")))
  invisible(x)
}

print.pybugs_fit <- function(x, ...) {
  print(x$table, ...)
  writeLines(x$problems)
  invisible(x)
}
