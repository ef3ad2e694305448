"""Environment variables that change how a driver behaves."""

import os
from collections.abc import Mapping
from difflib import get_close_matches
from numbers import Integral

from ..errors import StudyError, unknown

# Only these are taken from the environment into a run: any other might hold a secret.
KNOWN = (
    "CUDA_DEVICE_MAX_CONNECTIONS CUDA_DEVICE_MAX_COPY_CONNECTIONS CUDA_DEVICE_ORDER "
    "CUDA_LAUNCH_BLOCKING CUDA_MODULE_LOADING CUDA_MPS_ACTIVE_THREAD_PERCENTAGE "
    "CUDA_VISIBLE_DEVICES ZEX_NUMBER_OF_CCS ZE_AFFINITY_MASK ZE_FLAT_DEVICE_HIERARCHY "
    "GPU_DEVICE_ORDINAL GPU_MAX_HW_QUEUES HSA_ENABLE_SDMA ROCR_VISIBLE_DEVICES RUSTICL_ENABLE "
    "POCL_AFFINITY POCL_CPU_MAX_CU_COUNT POCL_DEVICES POCL_MAX_PTHREAD_COUNT POCL_MEMORY_LIMIT "
    "POCL_WORK_GROUP_METHOD CL_CONFIG_CPU_TARGET_ARCH CL_CONFIG_CPU_VECTORIZER_MODE "
    "CL_CONFIG_USE_VECTORIZER DPCPP_CPU_NUM_CUS"
).split()
PREFIXES = tuple({name.split("_")[0] + "_" for name in KNOWN} | {"AMD_", "IGC_", "NEO"})


def driver_settings(asked: Mapping[str, object]) -> dict[str, str]:
    """The known variables that are set now, and those asked for on top."""
    settings = {name: os.environ[name] for name in KNOWN if name in os.environ}
    # Linux often wakes two of PoCL's threads on one core, which halves a speedup at random. PoCL
    # pins thread i to core i, so that is only right for a process that may use every core.
    if len(os.sched_getaffinity(0)) == os.cpu_count():
        settings.setdefault("POCL_AFFINITY", "1")
    if not isinstance(asked, Mapping) or any(
        not isinstance(one, str | Integral) for one in asked.values()
    ):
        raise StudyError(f'env must be like {{"CUDA_VISIBLE_DEVICES": "0,1"}}, not {asked!r}.')
    for typed, value in asked.items():
        name = typed.upper() if typed.upper() in KNOWN else typed
        misspelt = get_close_matches(name.upper(), KNOWN, cutoff=0.9)
        if name not in KNOWN and (misspelt or not name.startswith(PREFIXES)):
            raise unknown("driver variable", typed, KNOWN)
        settings[name] = os.path.expanduser(str(value))  # a run stores its home folder as ~
    return settings
