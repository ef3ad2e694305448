"""Executed notebooks as one HTML page."""

import re
from base64 import b64encode
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import jinja2
import mistune
from markupsafe import Markup
from nbformat import NotebookNode

from .outputs import NARROW, NOTHING_TO_SHOW

MARKDOWN = mistune.create_markdown(plugins=["table"])
NOT_SHOWN = {"parameters", "injected-parameters", "interactive"}


@dataclass
class Cell:
    anchor: str
    code: str = ""
    prose: str = ""
    outputs: list[NotebookNode] = field(default_factory=list)
    is_headline: bool = False

    @property
    def has_plot(self) -> bool:
        return any("image/png" in output.get("data", {}) for output in self.outputs)


@dataclass
class Section:
    anchor: str
    title: str
    problem: str
    studies: list[str]
    cells: list[Cell]


@dataclass
class Headline:
    text: str
    anchor: str
    link: str = "Plot"


def tags(cell: NotebookNode) -> list[str]:
    return cell.metadata.get("tags", [])


def section_of(number: int, notebook: NotebookNode, problem: str) -> Section:
    title, cells = "", []
    for place, cell in enumerate(notebook.cells):
        anchor = f"c{number}-{place}"
        if NOT_SHOWN & set(tags(cell)):
            continue
        if cell.cell_type == "code":
            outputs = list(filter(shows_something, cell.outputs))
            cells.append(Cell(anchor, cell.source, "", outputs, "headline" in tags(cell)))
        elif cell.cell_type == "markdown":
            text = cell.source
            if not title and text.startswith("# "):
                title, _, text = text[2:].partition("\n")
            cells.append(Cell(anchor, prose=prose_of(text)))
    studies = notebook.metadata.get("gpu_study", {}).get("studies", [])
    shown = [cell for part in parts(cells) if has_content(part) for cell in part]
    return Section(f"s{number}", title.replace("`", ""), problem, studies, shown)


def shows_something(output: NotebookNode) -> bool:
    if output.get("metadata", {}).get(NOTHING_TO_SHOW):
        return False
    return any(output.get("data", {}).values()) or bool(output.get("text", "").strip())


def prose_of(text: str) -> Markup:
    """The page has the one title, so a notebook's headings each move down a level."""
    html = str(MARKDOWN(text))
    return Markup(re.sub(r"<(/?)h([1-5])>", lambda tag: f"<{tag[1]}h{int(tag[2]) + 1}>", html))


def parts(cells: list[Cell]) -> Iterator[list[Cell]]:
    """The cells from one heading to the next."""
    part: list[Cell] = []
    for cell in cells:
        if cell.prose.startswith("<h"):
            yield part
            part = []
        part.append(cell)
    yield part


def has_content(part: list[Cell]) -> bool:
    """Prose alone stands. Prose that leads up to figures goes when there are none."""
    code = [cell for cell in part if cell.code]
    about_data = [cell for cell in code if not cell.code.startswith("gs.source(")] or code
    is_opening = bool(part) and not part[0].prose.startswith("<h")
    return is_opening or not code or any(cell.outputs for cell in about_data)


def headlines_of(section: Section) -> Iterator[Headline]:
    """Each line of each cell tagged `headline`, linked to the nearest plot."""
    for place, cell in enumerate(section.cells):
        if cell.is_headline and cell.outputs:
            last = cell.outputs[-1]
            text = last.get("text") or last.data.get("text/plain", "")
            yield from (linked(line, section, place) for line in text.splitlines())


def linked(text: str, section: Section, place: int = 0) -> Headline:
    plots = [number for number, cell in enumerate(section.cells) if cell.has_plot]
    if not plots:
        return Headline(text, section.anchor, "More")
    return Headline(text, section.cells[min(plots, key=lambda plot: abs(plot - place))].anchor)


def headlines(sections: list[Section], by_study: dict[str, str]) -> list[Headline]:
    """The notebooks' own, and that of any study for which they give none."""
    found: list[Headline] = []
    for section in sections:
        found += headlines_of(section)
        for study in section.studies:
            text = by_study.get(study, "")
            said = " ".join(headline.text for headline in found)
            if " ".join(text.splitlines()) not in said:
                found.append(linked(text, section, place_of(study, section)))
    return list({headline.text: headline for headline in found}.values())


def place_of(study: str, section: Section) -> int:
    """Of the first cell that names a study, or else of the last cell."""
    naming = [place for place, cell in enumerate(section.cells) if f".{study}(" in cell.code]
    return naming[0] if naming else len(section.cells)


def narrow_image(output: NotebookNode) -> str:
    svg = output.data.get(NARROW, "")
    return svg and f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"


def html(
    executed: Iterable[tuple[NotebookNode, str]],
    findings: dict[str, str] | None = None,
    **front: Any,
) -> str:
    sections = [section_of(number, *one) for number, one in enumerate(executed)]
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("page.html.j2").render(
        sections=sections,
        headlines=headlines(sections, findings or {}),
        markdown=MARKDOWN,
        narrow_image=narrow_image,
        **front,
    )
