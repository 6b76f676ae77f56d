"""Producing the next items in a thread while the caller works on the last one."""

import concurrent.futures
from collections import deque
from collections.abc import Generator, Iterable
from typing import TypeVar

Item = TypeVar("Item")


def prefetched(items: Iterable[Item], ahead: int = 2) -> Generator[Item, None, None]:
    """`items`, none of which is None, with up to `ahead` of them made in advance.

    Close the result before closing what they are read from: that waits for the item in progress.
    """
    source = iter(items)
    worker = concurrent.futures.ThreadPoolExecutor(1)
    try:
        upcoming = deque(worker.submit(next, source, None) for _ in range(ahead))
        while (item := upcoming.popleft().result()) is not None:
            upcoming.append(worker.submit(next, source, None))
            yield item
    finally:
        worker.shutdown(cancel_futures=True)
