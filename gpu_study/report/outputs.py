"""What a report and its notebooks' kernels tell each other."""

import os

IN_REPORT = "GPU_STUDY_REPORT"  # set for the kernels of a report
NARROW = "text/x.gpu-study.narrow-svg"  # the type of a plot's layout for phones
NOTHING_TO_SHOW = "gpu_study_empty"  # in the metadata of an output that the page leaves out


def in_report() -> bool:
    return IN_REPORT in os.environ
