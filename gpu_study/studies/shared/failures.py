"""Which cases a sentence may recommend: none of a way that failed at another size."""

import pandas as pd

from ...store.folder import FAILURES


def never_failed(cases: pd.DataFrame, *axes: str) -> pd.DataFrame:
    """The measured cases of the ways that failed nowhere. A way is its values on those axes."""
    ways = pd.MultiIndex.from_frame(cases[list(axes)])
    has_failed = ways.isin(ways[cases.status.isin(FAILURES)])
    return cases[(cases.status == "ok") & ~has_failed]


def dependable(cases: pd.DataFrame, *axes: str) -> pd.DataFrame:
    """The same, or all measured cases if every way failed somewhere."""
    sound = never_failed(cases, *axes)
    return sound if len(sound) else cases[cases.status == "ok"]
