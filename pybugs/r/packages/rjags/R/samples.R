# Draws, and the classes that hold them.

sample_model <- function(model, operation, variable.names, n.iter, thin, more, ...) {
  arguments <- list(variables = unlist(variable.names), iterations = floor(n.iter), thin = floor(thin))
  ask_model(model, operation, c(arguments, more), ...)
}

jags.samples <- function(model, variable.names, n.iter, thin = 1, type = "trace", force.list = FALSE, ...) {
  sample_model(model, "jags_samples", variable.names, n.iter, thin, list(types = type, as_list = force.list), ...)
}

coda.samples <- function(model, variable.names = NULL, n.iter, thin = 1, na.rm = TRUE, ...) {
  sample_model(model, "coda_samples", variable.names, n.iter, thin, list(drop_undefined = na.rm), ...)
}

dic.samples <- function(model, n.iter, thin = 1, type = "pD", ...) {
  sample_model(model, "dic_samples", NULL, n.iter, thin, list(type = match.arg(type, c("pD", "popt"))), ...)
}

margins_of <- function(x) {
  axes <- if (is.null(names(dim(x)))) character(length(dim(x))) else names(dim(x))
  axes %in% c("iteration", "chain")
}

summary.mcarray <- function(object, FUN, ...) {
  margins <- margins_of(object)
  stat <- if (any(margins)) apply(object, which(!margins), FUN, ...) else c(unclass(object))
  if (is.array(stat)) stat <- array(stat, unname(dim(stat)), dimnames(stat))
  structure(list(stat = stat, drop.dims = dim(object)[margins]), class = "summary.mcarray")
}

print.summary.mcarray <- function(x, ...) {
  print(x$stat, ...)
  if (length(x$drop.dims)) cat("Over ", paste0(x$drop.dims, " ", names(x$drop.dims), "s", collapse = " of "), "\n", sep = "")
  invisible(x)
}

print.mcarray <- function(x, ...) {
  print(summary(x, mean), ...)
  invisible(x)
}

as.mcmc.list.mcarray <- function(x, ...) {
  if (!"iteration" %in% names(dim(x))) stop("only a trace can be made an mcmc.list", call. = FALSE)
  shape <- dim(x)[!margins_of(x)]
  labels <- attr(x, "valuenames")
  if (is.null(labels)) {
    subscripts <- apply(arrayInd(seq_len(prod(shape)), shape), 1, paste, collapse = ",")
    labels <- if (prod(shape) == 1) attr(x, "varname") else paste0(attr(x, "varname"), "[", subscripts, "]")
  }
  size <- c(prod(shape), dim(x)[["iteration"]])
  draws <- array(x, c(size, length(x) / prod(size)))
  chain <- function(k) mcmc(matrix(draws[, , k], size[[2]], byrow = TRUE, dimnames = list(NULL, labels)))
  mcmc.list(lapply(seq_len(dim(draws)[[3]]), chain))
}

print.dic <- function(x, digits = max(3, getOption("digits") - 3), ...) {
  totals <- c(sum(x$deviance), sum(x$penalty), sum(x$deviance, x$penalty))
  labels <- c("Mean deviance:", paste0("Penalty (", x$type, "):"), "Penalized deviance:")
  writeLines(paste(format(labels), format(totals, digits = digits)))
  invisible(x)
}

diffdic <- function(dic1, dic2) {
  if (!identical(dic1$type, dic2$type)) stop("the two have different types of penalty", call. = FALSE)
  nodes <- names(dic1$deviance)
  if (!setequal(nodes, names(dic2$deviance))) stop("the two models observe different nodes", call. = FALSE)
  penalised <- function(dic) unclass(dic$deviance + dic$penalty)[nodes]
  structure(penalised(dic1) - penalised(dic2), class = "diffdic")
}

`-.dic` <- function(e1, e2) diffdic(e1, e2)

print.diffdic <- function(x, ...) {
  cat("Difference: ", sum(x), "\nStandard error: ", sqrt(length(x)) * sd(unclass(x)), "\n", sep = "")
  invisible(x)
}
