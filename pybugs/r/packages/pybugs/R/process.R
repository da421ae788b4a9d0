# The Python process that works for this R process. pybugs/r/server.py is its side of the talk.

PROTOCOL <- "1"
PATIENCE_SECONDS <- 120
REINSTALL <- "In a terminal, run: pybugs install-r"

session <- new.env()

# The paths that `pybugs install-r` wrote down.
program <- function(name) {
  file <- system.file("programs", package = "pybugs")
  paths <- if (nzchar(file)) readLines(file, encoding = "UTF-8") else character()
  paths[match(name, c("python", "jags"))]
}

fail <- function(..., classes = "pybugs_error") {
  stop(errorCondition(paste0(...), class = classes))
}

# Windows may keep the log locked for as long as the process lives.
last_words <- function() {
  lines <- tryCatch(suppressWarnings(readLines(session$log)), error = function(error) NULL)
  paste(c(utils::tail(lines, 10), ""), collapse = "\n")
}

start_python <- function() {
  python <- Sys.getenv("PYBUGS_PYTHON", program("python"))
  if (is.na(python) || !nzchar(Sys.which(python))) fail("the Python that has pybugs is gone: ", python, "\n", REINSTALL)
  address_file <- tempfile("pybugs-address", tempdir(check = TRUE))
  on.exit(unlink(address_file))
  session$log <- tempfile("pybugs-log")
  file.create(session$log)
  # -P keeps Python files in the working folder from being taken for its own modules.
  arguments <- c("-P", "-m", "pybugs.cli.r_server", shQuote(address_file))
  system2(python, arguments, stdout = session$log, stderr = session$log, wait = FALSE)
  deadline <- Sys.time() + PATIENCE_SECONDS
  while (!file.exists(address_file)) {
    if (Sys.time() > deadline || grepl("Error|No module named|Unknown option", last_words(), useBytes = TRUE)) {
      fail("pybugs did not start in ", python, "\n", last_words(), REINSTALL)
    }
    Sys.sleep(0.005)
  }
  address <- readLines(address_file)
  if (address[[1]] != PROTOCOL) fail("the R package is from another release of pybugs.\n", REINSTALL)
  socket <- socketConnection("127.0.0.1", as.integer(address[[2]]), blocking = TRUE, open = "a+b", timeout = 86400)
  writeBin(charToRaw(paste0(address[[3]], "\n")), socket)
  socket
}

# closeAllConnections() may have closed it, and its number may since have gone to another.
is_open <- function(socket) {
  current <- tryCatch(getConnection(socket), error = function(error) NULL)
  !is.null(current) && identical(attr(current, "conn_id"), attr(socket, "conn_id"))
}

# A forked worker inherits its parent's socket, and must leave that alone.
connection <- function() {
  owner <- as.character(Sys.getpid())
  if (is.null(session[[owner]]) || !is_open(session[[owner]])) session[[owner]] <- start_python()
  session[[owner]]
}

send <- function(message, socket) {
  writeBin(serialize(message, NULL, xdr = FALSE, version = 2), socket)
}

receive <- function(socket) {
  said <- tryCatch(unserialize(socket), error = function(error) NULL)
  if (is.null(said$parcel)) return(said)
  parcel <- file(said$parcel, "rb")
  on.exit({
    close(parcel)
    unlink(said$parcel)
  })
  unserialize(parcel)
}

# Ctrl-C is passed on, so that Python can stop in good order. A second one does not wait for that.
await_answer <- function(socket) {
  interrupt <- NULL
  pass_on <- function(condition) {
    if (is.null(interrupt)) {
      interrupt <<- condition
      send(NULL, socket)
      tryInvokeRestart("resume")
    }
  }
  withCallingHandlers(interrupt = pass_on, repeat {
    if (!socketSelect(list(socket), timeout = 0.1)) next
    said <- suspendInterrupts(receive(socket))
    if (is.null(said)) fail("the pybugs process has ended, perhaps for lack of memory\n", last_words())
    if (!is.null(said$warnings)) return(c(said, list(interrupt = interrupt)))
    if (is.null(said$bar)) message(said$notice) else cat(said$bar, file = stderr())
  })
}

# Closing the socket ends the process, which is the only way to be rid of an answer that is no longer awaited.
exchange <- function(request) {
  socket <- connection()
  answer <- NULL
  on.exit(if (is.null(answer)) close(socket))
  suspendInterrupts(send(request, socket))
  answer <- await_answer(socket)
}
