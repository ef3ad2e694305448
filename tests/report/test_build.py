import html
import json
import os
import re
import signal
import socket
import subprocess
from base64 import b64decode
from pathlib import Path
from shlex import quote, split
from xml.etree import ElementTree

import nbformat
import psutil
import pytest
from helpers import GPU_STUDY, ROOT, cli, saved_run, wait_for

import gpu_study as gs
from gpu_study.reading.overview import lacks
from gpu_study.reading.summary import headline
from gpu_study.report import executing
from gpu_study.report.repeat import repeat_command
from gpu_study.report.text import with_interval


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


def test_the_page_has_each_study_s_finding_and_every_figure(report):
    run, text = gs.load(report.parent), html.unescape(re.sub("<[^>]*>", "", report.read_text()))
    first_screen = text.partition("Contents")[0]
    assert "quick profile, 3 rounds" in first_screen
    for study in run.axes:
        assert headline(run, study) in first_screen
        assert all(time in text for time in with_interval(run.study(study), "seconds"))


@pytest.fixture
def phone(report, browser):
    page, requests = browser.new_page(viewport={"width": 390, "height": 800}), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report.as_uri())
    assert {url.split(":")[0] for url in requests} <= {"file", "data"}
    return page


def test_plots_and_tables_can_be_read_on_a_phone(phone):
    phone.evaluate("document.querySelectorAll('.fold').forEach(fold => fold.open = true)")
    assert phone.evaluate("document.documentElement.scrollWidth") <= 390
    cut = "tables => tables.filter(one => one.scrollWidth > one.clientWidth).map(t => t.innerText)"
    assert phone.locator("table").count() > 10 and not phone.locator("table").evaluate_all(cut)
    images = phone.locator("img").evaluate_all(
        "images => images.map(one => [one.currentSrc, one.width, one.alt])"
    )
    assert len(images) >= 12
    for address, width, alt in images:
        svg = ElementTree.fromstring(b64decode(address.partition(",")[2]))
        scale = width / float(svg.get("viewBox").split()[2])
        styles = [text.get("style") for text in svg.iterfind(".//{*}text")]
        sizes = [float(re.search(r"([\d.]+)px", style)[1]) for style in styles]
        assert len(alt) > 20 and len(sizes) > 4 and min(sizes) * scale >= 10, alt


def test_the_page_s_links_and_downloads_work_offline(phone, report):
    assert not phone.locator("details pre").first.is_visible()
    for link in phone.locator("a[href^='#']").all():
        assert phone.locator(link.get_attribute("href")).count() == 1
    findings = phone.locator("header li a").all()
    assert len(findings) >= 8
    for link in findings:
        assert phone.locator(f"{link.get_attribute('href')} img").count() == 1
    with phone.expect_download() as download:
        phone.get_by_text("pipes.csv").click()
    assert download.value.path().read_text() == (report.parent / "pipes.csv").read_text()


def test_the_printed_command_asks_for_the_same_run(run, tmp_path):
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


def test_the_repeat_command_tells_identical_cards_apart():
    run = gs.load(ROOT / "results/examples/h100")
    assert f"--device {quote(run.device['name'])}" in repeat_command(run)
    run.header["twins"] = True
    assert f"--device {run.device['pci']}" in repeat_command(run)


def test_what_the_device_lacks_is_named():
    run = gs.load(ROOT / "results/examples/h100")
    assert lacks(run).startswith("This device lacks native pipes, command buffers and engines")


def only(copy, *studies):
    """The frozen run, as if no other study had been asked for."""
    header = json.loads((copy / "run.json").read_text())
    header["studies"] = {name: header["studies"][name] for name in studies}
    (copy / "run.json").write_text(json.dumps(header))
    return copy


def test_edited_notebooks_are_used_but_not_what_a_reader_tried_out(tmp_path, copy, shipped):
    new = nbformat.v4
    tagged = lambda code, tag: new.new_code_cell(code, metadata={"tags": [tag]})  # noqa: E731
    cells = {
        "01_device": [new.new_code_cell("1 / 0")],
        "04_vadd": [
            tagged("run = 'gone'\nsize = '12K'\nmethod = pinned\nsise = 1", "parameters"),
            new.new_code_cell(
                "import gpu_study as gs\n"
                "data = gs.notebook.load_or_measure('vadd', run=run, size=size, method=method)\n"
                "print('my own words on', len(data.study('vadd')))"
            ),
            tagged("this is half typed", "explore"),
            new.new_markdown_cell("## A heading over nothing"),
            new.new_code_cell("gs.plot.gemm(data)"),
        ],
    }
    (tmp_path / "notebooks").mkdir()
    for name, own in cells.items():
        notebook = shipped(f"{name}.ipynb")
        notebook.cells = own
        nbformat.write(notebook, tmp_path / f"notebooks/{name}.ipynb")
    assert "kept notebooks/04_vadd.ipynb" in cli("notebooks", cwd=tmp_path).stdout
    no_driver = os.environ | {"OCL_ICD_VENDORS": str(tmp_path)}
    done = cli("report", only(copy, "vadd"), "--results", "out", cwd=tmp_path, env=no_driver)
    page = (tmp_path / done.stdout.strip()).read_text()
    assert done.returncode == 1
    assert (
        done.stderr == "The notebook 01_device.ipynb failed. ZeroDivisionError: division by zero\n"
    )
    assert f"my own words on {len(gs.load(copy).study('vadd'))}" in page
    assert html.escape(gs.findings.vadd(gs.load(copy))) in page.partition("</header>")[0]
    assert "A heading over nothing" not in page and "Nothing to plot" not in page


def test_a_notebook_inherits_nothing_from_the_last_and_a_dead_kernel_costs_one(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(executing, "usable_cores", lambda: 1)
    codes = {
        "untidy": "import os; left = 1; os.chdir('/')",
        "next": "import os; print('left' in dir(), os.getcwd())",
        "dying": "os = __import__('os'); os._exit(1)",
        "last": "print(run)",
    }
    new = nbformat.v4
    notebooks = {name: new.new_notebook(cells=[new.new_code_cell(codes[name])]) for name in codes}
    done = executing.execute_all(notebooks, tmp_path, {"run": "x"})
    assert [name for name, (_, problem) in done.items() if problem] == ["dying"]
    printed = [done[name][0].cells[-1].outputs[0].text for name in ("next", "last")]
    assert printed == [f"False {tmp_path}\n", "x\n"]


def test_a_run_that_stopped_early_says_what_it_lacks_even_in_a_cluster_s_shell(tmp_path, copy):
    (only(copy, "peak", "vadd") / "vadd.jsonl").unlink()
    long = tmp_path / ("x" * 120)
    long.mkdir()
    done = cli("report", copy, env=os.environ | {"TMPDIR": str(long), "HOME": "/proc"})
    assert (done.returncode, list(long.iterdir())) == (0, []), done.stderr
    first_screen, _, rest = (copy / "report.html").read_text().partition("</header>")
    assert re.search(r"unfinished, with \d+ cases not begun \(vadd\)", first_screen)
    assert "GB/s" in first_screen and "Cases skipped: needs tf32" in first_screen
    assert "not begun" in rest and "Nothing was skipped" not in rest


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_a_report_with_its_kernels(tmp_path, copy, shipped, stop):
    notebook = shipped("01_device.ipynb")
    wait = "import os, time; os.mkdir(f'kernel{os.getpid()}'); time.sleep(100)"
    notebook.cells = [nbformat.v4.new_code_cell(wait)]
    for folder in ("notebooks", "temporary"):
        (tmp_path / folder).mkdir()
    nbformat.write(notebook, tmp_path / "notebooks/01_device.ipynb")
    command = [*GPU_STUDY, "report", only(copy, "peak")]
    env = os.environ | {"TMPDIR": str(tmp_path / "temporary")}
    command = ["env", "--default-signal=HUP", *command]  # the tests may run under nohup
    with subprocess.Popen(command, cwd=tmp_path, env=env, stderr=subprocess.PIPE) as process:
        [kernel] = wait_for(lambda: list(copy.glob("kernel*")))
        process.send_signal(stop)
        assert (process.wait(20), process.stderr.read()) == (128 + stop, b"Stopped.\n")
    assert not psutil.pid_exists(int(kernel.name.removeprefix("kernel")))
    assert not list((tmp_path / "temporary").iterdir())


def test_a_user_with_no_home_and_little_memory_gets_one_working_kernel(tmp_path, monkeypatch):
    monkeypatch.delenv("HOME", raising=False)
    monkeypatch.setattr(os.path, "expanduser", lambda path: path)  # as with no entry in passwd
    monkeypatch.setattr(executing, "available_memory", lambda: 2**20)
    cell = "import os; print(os.getpid(), os.path.isdir(os.environ['HOME']))"
    notebooks = {
        name: nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell)]) for name in "ab"
    }
    done = executing.execute_all(notebooks, tmp_path, {})
    (printed,) = {notebook.cells[-1].outputs[0].text for notebook, _ in done.values()}
    assert printed.endswith("True\n")
