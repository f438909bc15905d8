from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

THREADS = 16


def in_threads(function: Callable[[_Item], _Result], items: Collection[_Item]) -> list[_Result]:
    """For work that mostly waits for a disk or a server. The first fault cancels the rest."""
    if len(items) <= 1:
        return list(map(function, items))
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(function, items))
