# Calls to Python. pybugs/r/requests.py says how its objects are kept and rebuilt.

# Only vectors and lists can be sent. Anything else becomes text, which is an error if a model wants it as data.
plain <- function(x) {
  if (is.null(x)) return(NULL)
  if (isS4(x) || !typeof(x) %in% c("logical", "integer", "double", "character", "list", "raw")) return(class(x)[[1]])
  kept <- attributes(x)[intersect(c("dim", "names", "class"), names(attributes(x)))]
  if (is.list(x)) x <- lapply(unclass(x), plain)
  if (is.character(x)) x <- enc2utf8(x)
  if (!is.null(kept$names)) kept$names <- enc2utf8(kept$names)
  kept$class <- setdiff(kept$class, "factor")
  attributes(x) <- kept
  x
}

# A finalizer may run in the middle of a call, so Python is told with the next one.
drop_later <- function(handle) {
  session$dropped <- c(session$dropped, handle$key)
}

ask_once <- function(operation, arguments, handle, into, progress) {
  dropped <- session$dropped
  session$dropped <- NULL
  context <- list(
    operation = operation, key = handle$key, dropped = dropped, folder = getwd(),
    threads = getOption("pybugs.threads"), progress = progress
  )
  answer <- exchange(plain(c(context, arguments)))
  if (!is.null(answer$kept)) {
    # A copy that was read from a file has no finalizer yet, and is at another address.
    if (!identical(into$address, format.default(into))) reg.finalizer(into, drop_later)
    into$address <- format.default(into)
    list2env(answer$kept, into)
  }
  answer
}

ask_python <- function(operation, arguments = list(), handle = NULL, into = handle, progress = FALSE) {
  answer <- ask_once(operation, arguments, handle, into, progress)
  if (isTRUE(answer$gone)) {
    handle$key <- NULL
    ask_python(sub("[.].*", ".revive", operation), as.list(handle), handle, progress = progress)
    answer <- ask_once(operation, arguments, handle, into, progress)
  }
  for (each in answer$warnings) warning(warningCondition(each$message, class = each$classes))
  if (!is.null(answer$error)) fail(answer$error$message, classes = answer$error$classes)
  if (!is.null(answer[["interrupt"]]) && !inherits(answer$value, "pybugs_fit")) {
    signalCondition(answer[["interrupt"]])
    invokeRestart("abort")
  }
  answer$value
}
