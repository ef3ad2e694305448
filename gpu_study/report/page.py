"""Executed notebooks as one HTML page."""

import re
from dataclasses import dataclass, field
from typing import Any

import jinja2
import mistune
from markupsafe import Markup
from nbformat import NotebookNode

MARKDOWN = mistune.create_markdown(plugins=["table"])


@dataclass
class Section:
    title: str = ""
    problem: str = ""
    cells: list[dict[str, Any]] = field(default_factory=list)


def tags(cell: NotebookNode) -> list[str]:
    return cell.metadata.get("tags", [])


def section_of(notebook: NotebookNode, problem: str) -> Section:
    section = Section(problem=problem)
    for cell in notebook.cells:
        if {"parameters", "injected-parameters", "interactive"} & set(tags(cell)):
            continue
        if cell.cell_type == "code":
            section.cells.append({"code": cell.source, "outputs": cell.outputs, "tags": tags(cell)})
        elif cell.cell_type == "markdown":
            text = cell.source
            if not section.title and text.startswith("# "):
                title, _, text = text[2:].partition("\n")
                section.title = title.replace("`", "")
            # The page has the one title, so a notebook's headings each move down a level.
            prose = re.sub(
                r"<(/?)h([1-5])>", lambda tag: f"<{tag[1]}h{int(tag[2]) + 1}>", str(MARKDOWN(text))
            )
            section.cells.append({"prose": Markup(prose), "outputs": [], "tags": []})
    return section


def headlines(sections: list[Section]) -> list[dict[str, str]]:
    """The text of each cell tagged `headline`, linked to the nearest plot of its section."""
    found = []
    for number, section in enumerate(sections):
        plots = [
            index
            for index, cell in enumerate(section.cells)
            if any("image/png" in output.get("data", {}) for output in cell["outputs"])
        ]
        for index, cell in enumerate(section.cells):
            if "headline" in cell["tags"] and cell["outputs"]:
                distances = {plot: abs(plot - index) for plot in plots or [index]}
                text = cell["outputs"][-1].get("data", {}).get("text/plain", "")
                found.append(
                    {
                        "text": text,
                        "anchor": f"c{number}-{min(distances, key=distances.__getitem__)}",
                    }
                )
    return found


def html(executed: list[tuple[NotebookNode, str]], **front: Any) -> str:
    sections = [section_of(notebook, problem) for notebook, problem in executed]
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    template = templates.get_template("page.html.j2")
    return template.render(
        sections=sections, headlines=headlines(sections), markdown=MARKDOWN, **front
    )
