"""Keeps an executor busy with chunks of fits, and runs again those whose worker died."""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import ExitStack
from itertools import chain, islice
from typing import Any, NamedTuple

from pybugs.batch.processes import WorkerLost, local_executor
from pybugs.batch.records import Outcome, Task, failure
from pybugs.batch.work import fit_chunk, try_model
from pybugs.errors import BugsError, UsageError, warn
from pybugs.system.cores import available_cores
from pybugs.version import __version__

# Long enough to hide a scheduler's overhead, and short enough that an interruption loses little.
CHUNK_SECONDS, MOST_IN_CHUNK, CHUNK_BYTES = 0.25, 200, 4_000_000
TRIAL_FITS = 10
ATTEMPTS = 3
# Windows delivers Ctrl-C only between waits.
WAIT_SECONDS = 0.2
RECOUNT_SECONDS = 5.0


class _Chunk(NamedTuple):
    tasks: list[Task]
    attempt: int = 1


def _is_death(error: BaseException) -> bool:
    return isinstance(error, WorkerLost | BrokenExecutor) or type(error).__name__ == "KilledWorker"  # Dask's


def _stopping(error: BaseException) -> BaseException:
    """A fit's own errors come back as outcomes, so this one is the executor's."""
    if isinstance(error, BugsError | KeyboardInterrupt):
        return error
    advice = "See that the executor is running, and that its workers have the same Python and pybugs as this process."
    return UsageError(f"the workers cannot run fits: {type(error).__name__}: {error}", advice=advice)


class Dispatcher:
    """`executor` is a `concurrent.futures` one, a Dask client, or None for processes that `cleanup` will end."""

    def __init__(self, executor: Any, workers: int | None, cleanup: ExitStack) -> None:
        self._client = executor if hasattr(executor, "get_executor") else None
        # Dask would take a chunk that is sent again for the one that failed, unless it is told not to.
        self._executor = executor.get_executor(pure=False) if self._client else executor
        if executor is not None and not hasattr(self._executor, "submit"):
            raise UsageError(f"a {type(executor).__name__} is not a concurrent.futures executor or a Dask client")
        self._asked, self._cleanup = workers, cleanup
        self._workers = workers or getattr(executor, "_max_workers", None) or available_cores()
        self._recount_at = 0.0
        self._running: dict[Future[Any], _Chunk] = {}
        self._again: deque[_Chunk] = deque()
        self._last_chances: deque[_Chunk] = deque()
        self._size, self._packed = 1, b""
        self._total = self._left = math.inf
        cleanup.callback(lambda: [future.cancel() for future in self._running])

    def _capacity(self) -> int:
        """A cluster may grow while the batch runs."""
        if self._client and not self._asked and time.monotonic() > self._recount_at:
            self._workers = max(sum(self._client.nthreads().values()), 1)
            self._recount_at = time.monotonic() + RECOUNT_SECONDS
        return self._workers

    def _go_local(self, workers: int) -> None:
        self._workers, self._client = workers, None
        self._executor = self._cleanup.enter_context(local_executor(workers))

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        try:
            return self._executor.submit(function, *arguments)
        except BrokenExecutor:
            warn(
                "the executor broke when a worker died, so the batch goes on in processes of its own",
                advice='If the workers died as they started, guard the script with `if __name__ == "__main__":`.',
            )
            self._go_local(min(self._workers, available_cores()))
            return self._executor.submit(function, *arguments)
        except Exception as error:
            raise _stopping(error) from None

    def _ask(self, function: Callable[..., Any], tasks: list[Task]) -> Any:
        future = self._submit(function, __version__, self._packed, tasks)
        self._running[future] = _Chunk([])
        while not wait([future], WAIT_SECONDS).done:
            pass
        del self._running[future]
        return future.result()

    def _try(self, first: list[Task]) -> BugsError | None:
        """If a worker dies of these fits, it is asked for none, to tell that from workers that cannot start."""
        for attempt, tasks in enumerate([first, *[[]] * ATTEMPTS]):
            try:
                return self._ask(try_model, tasks)
            except Exception as error:
                if not _is_death(error) or attempt == ATTEMPTS:
                    raise _stopping(error) from None
        return None

    def _next_chunk(self, tasks: Iterator[Task]) -> _Chunk | None:
        if self._again:
            return self._again.popleft()
        # A last attempt runs alone, so that it cannot be blamed for a neighbour's crash.
        if self._last_chances:
            return None if self._running else self._last_chances[0]
        chunk, size = [], 0
        # Chunks shrink towards the end, so that the workers finish together.
        for task in islice(tasks, max(1, int(min(self._size, self._left / (2 * self._workers))))):
            chunk.append(task)
            self._left = self._total - task.number - 1
            if (size := size + len(task.data)) > CHUNK_BYTES:
                break
        return _Chunk(chunk) if chunk else None

    def _settle(self, future: Future[Any]) -> list[tuple[Task, Outcome]]:
        chunk = self._running.pop(future)
        if chunk.attempt == ATTEMPTS:
            self._last_chances.popleft()
        try:
            outcomes, seconds = future.result()
        except Exception as error:
            if not _is_death(error):
                raise _stopping(error) from None
            if chunk.attempt < ATTEMPTS:
                queue = self._last_chances if chunk.attempt + 1 == ATTEMPTS else self._again
                queue.extend(_Chunk([task], chunk.attempt + 1) for task in chunk.tasks)
                return []
            how = f" ({error})" if isinstance(error, WorkerLost) else ""
            cause = f"this fit's worker died in each of {ATTEMPTS} attempts{how}"
            return [(chunk.tasks[0], failure(f"{cause}\nIt may need more memory. Try it alone, or use fewer workers."))]
        fitting = int(CHUNK_SECONDS * len(outcomes) / max(seconds, 1e-6))
        self._size = max(1, min(fitting, 2 * self._size, MOST_IN_CHUNK))
        return list(zip(chunk.tasks, outcomes, strict=True))

    def run(
        self, packed: bytes, tasks: Iterator[Task], total: int | None, proven: Callable[[], bool]
    ) -> Iterator[list[tuple[Task, Outcome]]]:
        """Yields fits as they finish. `proven` says whether the model is already known to have worked."""
        self._packed, first = packed, list(islice(tasks, TRIAL_FITS))
        self._total = self._left = total or math.inf
        if not first:
            return
        if self._executor is None:
            self._go_local(self._workers if len(first) == TRIAL_FITS else min(self._workers, len(first)))
        if (fault := self._try(first)) and not proven():
            raise fault
        tasks = chain(first, tasks)
        while True:
            while len(self._running) < 2 * self._capacity() and (chunk := self._next_chunk(tasks)):
                self._running[self._submit(fit_chunk, __version__, packed, chunk.tasks)] = chunk
            if not self._running:
                return
            for future in wait(self._running, WAIT_SECONDS, FIRST_COMPLETED).done:
                yield self._settle(future)
