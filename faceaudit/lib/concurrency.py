"""A thread-pool `map` with bounded memory."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

CPU_COUNT = os.process_cpu_count() or 1


def map_concurrently[Item, Result](
    function: Callable[[Item], Result],
    items: Iterable[Item],
    buffer_size: int = 2 * CPU_COUNT,
    max_workers: int = CPU_COUNT,
) -> Iterator[Result]:
    """Yield `function(item)` for each of `items` in order, computing at most `buffer_size` results in advance.

    Nothing runs until the first result is requested. Closing the iterator cancels the calls that have not started.
    """
    with ThreadPoolExecutor(min(max_workers, buffer_size)) as executor:
        yield from executor.map(function, items, buffersize=buffer_size)
