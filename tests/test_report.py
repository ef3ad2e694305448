"""The notebooks and the report, as a reader meets them."""

import html
import inspect
import json
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from helpers import FROZEN, GPU_STUDY, ROOT, cli, saved_run, wait_for
from matplotlib.figure import Figure
from playwright.sync_api import sync_playwright

import gpu_study as gs

NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))


@pytest.fixture(scope="module")
def awkward_home(tmp_path_factory):
    """An environment with another `python3` kernel, a start-up file and a headless backend."""
    home = tmp_path_factory.mktemp("home")
    for name, text in {
        "jupyter/kernels/python3/kernel.json": json.dumps(
            {"argv": ["false"], "display_name": "x", "language": "python"}
        ),
        "ipython/profile_default/startup/stop.py": "import os; os._exit(1)",
    }.items():
        (home / name).parent.mkdir(parents=True)
        (home / name).write_text(text)
    folders = {
        "JUPYTER_PATH": home / "jupyter",
        "IPYTHONDIR": home / "ipython",
        "JUPYTER_RUNTIME_DIR": home / "runtime",
    }
    return os.environ | {"MPLBACKEND": "Agg"} | {name: str(path) for name, path in folders.items()}


@pytest.fixture(scope="module")
def report(tmp_path_factory, awkward_home):
    results = tmp_path_factory.mktemp("quick") / "it's a résult $HOME"
    command = [
        "make",
        "-s",
        "report",
        "PROFILE=Quick",
        "DEVICE=cpu",
        "LABEL=node",
        f"RESULTS={results}",
    ]
    done = subprocess.run(command, cwd=ROOT, env=awkward_home, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    page = Path(done.stdout.splitlines()[-1])
    assert page.parent.parent == results
    return page


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


def test_a_quick_report_measures_every_study_and_shares_nothing_private(report):
    run = gs.load(report.parent)
    assert run.complete and run.failures.empty
    assert (run.counts().ok > 0).all()
    assert report.stat().st_size < 5e6
    for file in report.parent.iterdir():
        text = re.sub(r"[A-Za-z0-9+/=]{200,}", "", file.read_text())
        assert not any(
            folder in text for folder in (str(Path.home()) + "/", str(ROOT), "pytest-of")
        )
        assert not re.search(rf"\b{re.escape(socket.gethostname())}\b", text)
    assert not re.search(
        r"Traceback|Warning|case/s|\bnan\b", re.sub(r'"data:[^"]*"', "", report.read_text())
    )


def test_the_page_works_offline_on_a_phone(report, browser):
    page, requests = browser.new_page(viewport={"width": 400, "height": 800}), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report.as_uri())
    assert {url.split(":")[0] for url in requests} <= {"file", "data"}
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
    assert (
        page.evaluate(
            "[...document.images].filter(i => i.naturalWidth && i.alt.length > 20).length"
        )
        == page.locator("img").count()
        >= 12
    )
    assert not page.locator("details pre").first.is_visible()
    for link in page.locator("a[href^='#']").all():
        assert page.locator(link.get_attribute("href")).count() == 1
    findings = page.locator("header li a").all()
    assert len(findings) >= 6
    for link in findings:
        assert page.locator(f"{link.get_attribute('href')} img").count() == 1
    with page.expect_download() as download:
        page.get_by_text("pipes.csv").click()
    assert download.value.path().read_text() == (report.parent / "pipes.csv").read_text()


def test_the_printed_command_asks_for_the_same_run(run, tmp_path):
    from shlex import split

    from gpu_study.tables import repeat_command

    first = run("latency", pattern="serial", n="1,128", events="off")
    done = cli(*split(repeat_command(first))[1:], cwd=tmp_path)
    again = gs.load(tmp_path / done.stdout.splitlines()[-1])
    assert (again.header["settings"], again.device) == (first.header["settings"], first.device)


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


def test_users_text_stays_text_and_a_failure_leaves_the_report_standing(tmp_path):
    attack = "<script>alert(1)</script> a$b_$ *x*"
    run = saved_run(tmp_path, {1: [1e-3] * 3, 2: attack}, label=attack, name=attack, tree=[attack])
    done = cli("report", run.path)
    page = (run.path / "report.html").read_text()
    assert done.returncode == 1
    assert "<script" not in page and page.count(html.escape(attack)) >= 5
    assert "1 of 2 cases failed" in page and "<img" in page


def test_edited_notebooks_are_used_and_one_that_fails_spares_the_rest(tmp_path):
    assert cli("notebooks", cwd=tmp_path).returncode == 0
    for name, code in (("01_device", "print('my own ' + 'words')"), ("04_vadd", "1 / 0")):
        notebook = nbformat.read(tmp_path / f"notebooks/{name}.ipynb", 4)
        notebook.cells.append(nbformat.v4.new_code_cell(code))
        nbformat.write(notebook, tmp_path / f"notebooks/{name}.ipynb")
    assert "wrote" not in cli("notebooks", cwd=tmp_path).stdout
    no_driver = os.environ | {"OCL_ICD_VENDORS": str(tmp_path)}
    done = cli("report", FROZEN, "--results", "out", cwd=tmp_path, env=no_driver)
    page = (tmp_path / done.stdout.strip()).read_text()
    assert done.returncode == 1
    assert "my own words" in page and "04_vadd.ipynb failed. ZeroDivisionError" in page
    assert "Roofline with" in page


def test_a_run_that_stopped_early_renders_and_says_so(tmp_path):
    folder = shutil.copytree(FROZEN, tmp_path / "run")
    for study in ("overlap", "pipes", "streaming", "vadd", "gemm", "peak"):
        (folder / f"{study}.jsonl").unlink()
    done = cli("report", folder)
    assert done.returncode == 0, done.stderr
    assert "This run is unfinished" in (folder / "report.html").read_text()


def test_many_runs_render_side_by_side_with_the_outlier_named(tmp_path):
    times = {"a": 1, "b": 1.01, "c": 0.99, "<slow>$_$": 2}
    runs = [saved_run(tmp_path, {1: [time] * 5}, label=label).path for label, time in times.items()]
    done = cli("report", *runs, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert (
        "run 4 (&lt;slow&gt;$_$) takes 1.99× the usual time"
        in (tmp_path / done.stdout.strip()).read_text()
    )


ABOUT_RUNS = {
    "comparison",
    "side_by_side",
    "sweep",
    "changes",
    "device",
    "differences",
    "lineup",
    "noise",
    "outliers",
}


def slices():
    """The frozen run whole, with nothing measured, and down to single cases."""
    cases = gs.load(FROZEN).cases
    yield from (cases, cases.iloc[:0], cases[cases.status != "ok"])
    yield gs.load(FROZEN).narrowed({"vadd": {"size": []}, "submission": {"n": []}}).study("vadd")
    for place in (0, 1, -1):
        yield cases.groupby("study").nth(place)


@pytest.mark.parametrize("name", sorted(set(gs.plot.__all__) - ABOUT_RUNS))
def test_every_plot_draws_any_slice_of_a_run(name):
    for cases in slices():
        figure = getattr(gs.plot, name)(cases)
        assert isinstance(figure, Figure) and figure.alt
        figure.draw_without_rendering()


@pytest.mark.parametrize("name", sorted(set(gs.findings.__all__) - ABOUT_RUNS))
def test_every_reading_reads_any_slice_of_a_run(name):
    for cases in slices():
        assert not re.search(r"\bnan\b|<NA>", repr(getattr(gs.findings, name)(cases)))


def test_a_failed_case_is_a_gap_in_its_line_and_never_zero(tmp_path):
    run = saved_run(tmp_path, {1: [1.0], 2: "fell over", 4: [3.0]})
    assert list(pd.isna(gs.plot.sweep(run).axes[0].lines[0].get_ydata())) == [False, True, False]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebooks_have_parameters_and_no_outputs(path):
    cells = nbformat.read(path, 4).cells
    assert sum("parameters" in cell.metadata.get("tags", []) for cell in cells) == 1
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)


def test_every_public_name_has_an_example():
    for module in (gs, gs.plot, gs.findings):
        for name in module.__all__:
            thing = getattr(module, name)
            assert inspect.ismodule(thing) or "Example:" in thing.__doc__, name
