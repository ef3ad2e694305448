import json
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from helpers import GPU_STUDY, ROOT, wait_for

import gpu_study as gs

NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))


def test_jupyterlab_runs_a_notebook_on_our_kernel_and_shows_a_plot(browser, awkward_home, tmp_path):
    env = {name: value for name, value in awkward_home.items() if name != "IPYTHONDIR"}
    command = [*GPU_STUDY, "lab", "--no-browser", "--port=0", "--expose-app-in-browser"]
    with subprocess.Popen(command, cwd=tmp_path, env=env, stderr=subprocess.DEVNULL) as server:
        try:
            found = wait_for(
                lambda: [
                    file
                    for file in Path(env["JUPYTER_RUNTIME_DIR"]).glob("jpserver-*.json")
                    if file.stat().st_size
                ]
            )
            about = json.loads(found[0].read_text())
            assert about["hostname"] == "127.0.0.1" and about["token"]
            page = browser.new_page(viewport={"width": 1200, "height": 6000})
            page.set_default_timeout(120_000)
            page.goto(
                f"{about['url']}lab/tree/notebooks/07_your_own_study.ipynb?token={about['token']}"
            )
            page.wait_for_function(
                "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status"
                " == 'idle'"
            )
            page.evaluate("window.jupyterapp.commands.execute('notebook:run-all-cells')")
            page.wait_for_function("document.querySelectorAll('.jp-RenderedImage img').length == 2")
        finally:
            server.terminate()
    assert all(gs.load(path).failures.empty for path in gs.runs(tmp_path / "results").path)
    assert len(gs.runs(tmp_path / "results")) == 3


def papermill(tmp_path, name, **parameters):
    options = [str(word) for pair in parameters.items() for word in ("-p", *pair)]
    command = [sys.executable, "-m", "papermill", ROOT / "notebooks" / name, "out.ipynb", *options]
    return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)


def test_plain_papermill_reads_axes_as_the_command_line_does(tmp_path):
    done = papermill(
        tmp_path, "04_vadd.ipynb", size="1e6", method="PINNED, numpy", rounds=2, device="pocl"
    )
    assert done.returncode == 0, done.stderr
    cases = gs.load(gs.runs(tmp_path / "results").path.item()).cases
    assert list(zip(cases.method, cases["size"], strict=True)) == [
        ("pinned", 10**6),
        ("numpy", 10**6),
    ]


def test_a_misspelt_papermill_parameter_is_an_error(tmp_path):
    done = papermill(tmp_path, "03_pipes.ipynb", sise="4K")
    assert done.returncode == 1
    assert 'Did you mean "size"' in done.stderr
    assert not (tmp_path / "results").exists()


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebooks_have_parameters_and_no_outputs(path):
    cells = nbformat.read(path, 4).cells
    assert sum("parameters" in cell.metadata.get("tags", []) for cell in cells) == 1
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)
