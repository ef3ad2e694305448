import pytest
from faults import doubling

import gpu_study as gs


def test_a_study_that_cannot_work_is_refused_where_it_is_defined():
    with pytest.raises(gs.StudyError, match=r"must take \(device, count\)"):
        gs.study(count=[1])(doubling)
    with pytest.raises(gs.StudyError, match="Rename that axis"):
        gs.study(rounds=[1])(doubling)
