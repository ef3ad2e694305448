import html
import os
import re
import shutil
import socket
import subprocess
from pathlib import Path

import nbformat
import pytest
from helpers import FROZEN, ROOT, cli, saved_run

import gpu_study as gs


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

    from gpu_study.report.repeat import repeat_command

    first = run("latency", pattern="serial", n="1,128", events="off")
    done = cli(*split(repeat_command(first))[1:], cwd=tmp_path)
    again = gs.load(tmp_path / done.stdout.splitlines()[-1])
    assert (again.header["settings"], again.device) == (first.header["settings"], first.device)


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
