import pytest

import gpu_study as gs
from gpu_study.measure.variables import driver_settings


def test_a_misspelt_driver_variable_is_refused():
    with pytest.raises(gs.StudyError, match='Did you mean "CUDA_DEVICE_MAX_CONNECTIONS"'):
        driver_settings({"CUDA_DEVICE_MAX_CONECTIONS": 32})
