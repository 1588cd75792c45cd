"""Time our program and its peers on the same work, in turn, in one process."""

import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple


class Timing(NamedTuple):
    first: float  # seconds, with compilation
    warm: float  # the median of the later calls
    outcome: Any  # of the last call


def race(contestants: dict[str, Callable[[], Any]], repeats: int = 3) -> dict[str, Timing]:
    """Call each once cold and `repeats` times warm, interleaved so that drift hits all alike.

    A contestant must return only when its work is done.
    """
    seconds: dict[str, list[float]] = {name: [] for name in contestants}
    outcomes = {}
    for _ in range(repeats + 1):
        for name, work in contestants.items():
            start = time.perf_counter()
            outcomes[name] = work()
            seconds[name].append(time.perf_counter() - start)
    return {
        name: Timing(times[0], statistics.median(times[1:]), outcomes[name])
        for name, times in seconds.items()
    }


def report(title: str, timings: dict[str, Timing], quality: Callable[[Any], str]) -> None:
    """Print each contestant's times and quality, and each peer's time over the first's."""
    ours, *_ = timings.values()
    print(f"\n{title}")
    for name, timing in timings.items():
        line = f"  {name:<24} first {timing.first:8.3f} s  warm {timing.warm:8.3f} s"
        ratios = f"{timing.first / ours.first:5.1f}x first {timing.warm / ours.warm:5.1f}x warm"
        print(f"{line}  {'' if timing is ours else ratios:<24}  {quality(timing.outcome)}")
