"""Order-preserving parallel maps with bounded memory use."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from itertools import chain, islice
from typing import Any

_MAX_PENDING_PER_WORKER = 8
"""Enough pending chunks to keep a worker busy while a batch is written."""

_worker_function: Callable[[Any], Any] | None = None
"""The mapped function. Set only in a forked worker."""


def get_cpu_count() -> int:
    return os.process_cpu_count() or 1


def map_in_threads[In, Out](function: Callable[[In], Out], items: Sequence[In]) -> Iterator[Out]:
    """Yield `function(item)` for each item, in order, from a thread pool.

    `function` should mostly release the GIL. A forked worker has a single core, so it runs serially.
    """
    if len(items) < 2 or _worker_function:
        yield from map(function, items)
    else:
        with ThreadPoolExecutor(get_cpu_count()) as pool:
            yield from pool.map(function, items)


def map_pipelined[In, Out](function: Callable[[In], Out], items: Iterable[In]) -> Iterator[tuple[In, Out]]:
    """Yield `(item, function(item))`, processing one item in a thread while `items` produces the next.

    The first item runs in the calling thread, so that a short job starts no thread and `map_in_processes` forks before
    a thread exists.
    """
    remaining = iter(items)
    for item in islice(remaining, 1):
        yield item, function(item)
    with ThreadPoolExecutor(1) as pool:
        pending: list[tuple[In, Future[Out]]] = []
        try:
            for item in remaining:
                previous, pending = pending, []
                results = [(submitted, future.result()) for submitted, future in previous]
                pending = [(item, pool.submit(function, item))]
                yield from results
        except Exception:  # The pending item still completes, so yield its result before raising.
            yield from ((submitted, future.result()) for submitted, future in pending)
            raise
        yield from ((submitted, future.result()) for submitted, future in pending)


def map_in_processes[In, Out](
    function: Callable[[In], Out], chunks: Iterable[In], worker_count: int
) -> Iterator[tuple[In, Out]]:
    """Yield `(chunk, function(chunk))` in order, from a pool of `worker_count` processes.

    Workers are forked, so they inherit `function` with its lexicons and kernels, and a script needs no `__main__`
    guard. The first chunk runs in the calling process to load those. Fewer than three chunks start no process.
    """
    remaining = iter(chunks)
    for chunk in islice(remaining, 1):
        yield chunk, function(chunk)
    head = list(islice(remaining, 2))
    if len(head) < 2 or worker_count < 2 or sys.platform == "win32" or multiprocessing.current_process().daemon:
        yield from ((chunk, function(chunk)) for chunk in chain(head, remaining))
        return
    pool = ProcessPoolExecutor(worker_count, multiprocessing.get_context("fork"), _initialize_worker, (function,))
    pending: deque[tuple[In, Future[Out]]] = deque()
    try:
        for chunk in chain(head, remaining):
            pending.append((chunk, pool.submit(_process_chunk, chunk)))
            while pending and (len(pending) >= _MAX_PENDING_PER_WORKER * worker_count or pending[0][1].done()):
                chunk, future = pending.popleft()
                yield chunk, future.result()
        yield from ((chunk, future.result()) for chunk, future in pending)
    finally:
        pool.shutdown(cancel_futures=True)


def _initialize_worker(function: Callable[[Any], Any]) -> None:
    global _worker_function
    _worker_function = function
    os.nice(10)  # The engine's single writer thread is the bottleneck, so it must never wait for a core.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """Exit when the parent process does. After `kill -9`, the worker would otherwise block on its queue forever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _process_chunk(chunk: Any) -> Any:
    assert _worker_function
    return _worker_function(chunk)
