"""Readings of a run in plain sentences and small tables, computed from its frames."""

from .reading import offered_by_all

READINGS = offered_by_all(plots=False)
globals().update(READINGS)
__all__ = sorted(READINGS)  # noqa: PLE0605
