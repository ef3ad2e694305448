"""Plots. Each takes a run or a filtered `cases` frame, and returns a matplotlib figure."""

from .reading import offered_by_all

PLOTS = offered_by_all(plots=True)
globals().update(PLOTS)
__all__ = sorted(PLOTS)  # noqa: PLE0605
