"""Numbers as text, alike in the terminal and on a page."""

from collections.abc import Callable, Iterable
from typing import Protocol

from roadworks.store.results import Difference


class Bounded(Protocol):
    @property
    def low(self) -> float | None: ...

    @property
    def high(self) -> float | None: ...


def number(value: float | None) -> str:
    if value is None:
        return "\N{EN DASH}"
    return f"{value:z.1f}" if abs(value) >= 10 else f"{value:z.2f}"


def signed(value: float) -> str:
    """A small difference keeps two digits, so that it does not read as none."""
    if 1e-6 < abs(value) < 0.1:
        return f"{value:+.2g}"
    return number(value) if value <= 1e-6 else f"+{number(value)}"


def interval(one: Bounded, shown: Callable[[float], str] = number) -> str:
    return "" if one.low is None or one.high is None else f"{shown(one.low)} to {shown(one.high)}"


def signed_interval(one: Bounded) -> str:
    return interval(one, signed)


def reach(differences: Iterable[Difference], min_logs: int = 0) -> float:
    """How far from zero a chart must go. Below `min_logs` it draws no interval."""
    ends = (
        (one.mean, one.low, one.high) if one.logs >= min_logs else (one.mean,)
        for one in differences
    )
    return max((abs(end or 0) for each in ends for end in each), default=0) or 1.0


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "\N{EN DASH}"
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
