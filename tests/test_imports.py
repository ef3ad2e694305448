import subprocess
import sys

from helpers import FROZEN

READING = """
import sys, gpu_study as gs, gpu_study.report.build
run = gs.load(sys.argv[1])
gs.plot.speedup(run), gs.findings.pipes(run), gs.compare(run, run)
assert not any(name.startswith("gpu_study.measure") for name in sys.modules)
narrowed = gs.notebook.load_or_measure("pipes", "gemm", run=sys.argv[1], mode="bulk")
assert set(narrowed.study("pipes")["mode"].dropna()) == {"bulk"}
assert not {"pyopencl", "gpu_study.measure.sweep"} & sys.modules.keys()
"""


def test_reading_narrowing_and_rendering_import_neither_opencl_nor_the_runner():
    subprocess.run([sys.executable, "-c", READING, FROZEN], check=True)


def test_measuring_never_imports_jupyter_or_matplotlib(tmp_path):
    code = (
        "import sys, gpu_study as gs; gs.run('vadd', size=4, method='numpy'); "
        "assert not {'IPython', 'jupyter_client', 'nbformat', 'matplotlib'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=tmp_path)
