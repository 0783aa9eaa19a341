"""Joins the library's notebooks into one page for each of its sections in the sidebar.

Quarto spends about a second on a page however short it is, and most of these are short. A notebook
becomes a part of its section's page, so its headings go down a level and links to it are moved.
"""

import os
import re
from pathlib import Path
from typing import NamedTuple

from fastcore.nbio import NbCell, mk_cell, read_nb
from interface import NBS


class Part(NamedTuple):
    """Where a notebook of the library is on the site."""

    page: Path
    anchor: str
    title: str
    description: str


def slug(heading: str) -> str:
    """The anchor that Pandoc would give a heading."""
    words = re.sub(r"[^\w\s.-]", "", heading.lower()).split()
    return "-".join(words)


def page_of(section: dict) -> Path:
    return NBS / "lib" / f"{slug(section['section'])}.ipynb"


def parts_of(library: dict) -> dict[Path, Part]:
    parts = {}
    for section in library["contents"]:
        if isinstance(section, str):
            raise SystemExit(f"_quarto.yml: put {section} in one of the library's sections")
        for entry in section["contents"]:
            opening = read_nb(NBS / entry).cells[0].source
            title, description = re.match(r"# (.*)\s+> (.*)", opening).groups()
            anchor = entry.removeprefix("lib/").removesuffix(".ipynb").replace("/", "-")
            parts[NBS / entry] = Part(page_of(section), anchor, title, description)
    return parts


def with_links_moved(text: str, notebook: Path, parts: dict[Path, Part]) -> str:
    """Markdown from `notebook`, with links that lead from its page to the right part of others."""
    here = parts[notebook].page if notebook in parts else notebook

    def moved(link: re.Match[str]) -> str:
        target = (notebook.parent / (link["path"] or notebook.name)).resolve()
        anchor = link["anchor"]
        if part := parts.get(target):
            target = part.page
            anchor = f"{part.anchor}--{anchor}" if anchor else part.anchor
        path = Path(os.path.relpath(target, here.parent)).as_posix()
        return f"]({path}#{anchor})" if anchor else f"]({path})"

    path = r"[\w./]+\.ipynb" + ("|(?=#)" if notebook in parts else "")  # a link within a part too
    return re.sub(rf"\]\((?P<path>{path})(#(?P<anchor>[^)]+))?\)", moved, text)


def with_headings_lowered(text: str, part: Part) -> str:
    """Each heading one level down, with an anchor that no other part of the page has."""

    def lowered(found: re.Match[str]) -> str:
        if found["fence"]:  # code, where a # starts a comment
            return found[0]
        return f"#{found[0]} {{#{part.anchor}--{slug(found['heading'])}}}"

    return re.sub(r"(?ms)^(?P<fence>```+).*?^(?P=fence)$|^##+ (?P<heading>[^\n]+)", lowered, text)


def as_part(cells: list[NbCell], part: Part) -> list[NbCell]:
    """A notebook's processed cells, with a heading in place of the front matter."""
    _, *body = cells
    for cell in body:
        if cell.cell_type == "markdown":
            cell.source = with_headings_lowered(cell.source, part)
    heading = f"## {part.title} {{#{part.anchor} .notebook}}\n\n[{part.description}]{{.lead-in}}"
    return [mk_cell(heading, "markdown"), *body]


def listing(library: dict, parts: dict[Path, Part]) -> str:
    """The page that lists every notebook of the library with its description."""
    lead = "The machinery behind the chapters. Each entry is a notebook that makes one module."
    lines = ["---", f"title: {library['section']}", f"description: {lead}", "search: false", "---"]
    for section in library["contents"]:
        lines += ["", f"## {section['section']}", ""]
        for entry in section["contents"]:
            part = parts[NBS / entry]
            lines.append(f"- [{part.title}]({entry}): {part.description}")
    return with_links_moved("\n".join(lines), NBS / "library.md", parts)
