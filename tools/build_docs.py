"""Turns the notebooks, with their saved outputs, into Quarto's input in _proc/. No cell is run.

These are nbdev's own processors, less those that we have no use for. One of ours goes
first, and decides how much of each cell a reader sees; the contributing page has the rules.
"""

import ast
import json
import re
import shutil
from configparser import ConfigParser
from itertools import groupby
from pathlib import Path

import yaml
from fastcore.basics import AttrDict
from fastcore.nbio import NbCell, mk_cell, new_nb, read_nb, write_nb
from interface import NBS, NOTEBOOKS, entries, module_of
from library_pages import Part, as_part, listing, page_of, parts_of, with_links_moved
from nbdev.process import Processor
from nbdev.processors import FilterDefaults
from pasting import DISPLAYS, JOB, imports_for
from playground import write_models
from search_index import UNSEARCHED

ROOT = Path(__file__).resolve().parent.parent
PROC = ROOT / "_proc"
SKIPPED = {"add_show_docs", "exec_show_docs", "add_links", "add_fold", "mv_exports", "clean_magics"}


def outline(source: str) -> str:
    """The source without function bodies or private members. A constructor keeps its signature."""
    lines = re.sub(r" *# (type: ignore|noqa).*", "", source).splitlines()
    dropped = set()
    for node in ast.walk(ast.parse(source)):
        if not isinstance(node, ast.FunctionDef):
            continue
        first = node.body[0]
        private = node.name.startswith("_") and node.name != "__init__"
        if private or "# private" in "".join(lines[node.lineno - 1 : first.lineno - 1]):
            start = min(part.lineno for part in (node, *node.decorator_list)) - 2
        elif ast.get_docstring(node):
            start = first.end_lineno
        else:
            start = first.lineno - 1
            lines[start - 1] += " ..."
        dropped.update(range(start, node.end_lineno))
    kept = [line for i, line in enumerate(lines) if i not in dropped and "# private" not in line]
    return re.sub(r"\n\n+(?=\n )", "\n", "\n".join(kept)).strip()


def raw_html(html: str) -> str:
    return f"```{{=html}}\n{html}\n```"


def block(source: str, *classes: str) -> str:
    return f"````{{{' '.join(['.python', *classes])}}}\n{source}\n````"


def defined_in(source: str) -> list[str]:
    """What the source defines, with constants last. Private names count only if all are so."""
    names = [node.name for node in ast.parse(source).body if hasattr(node, "name")]
    names += re.findall(r"(?m)^(\w+)(?::.*)? \|?= ", source)
    names = list(dict.fromkeys(names))
    return [name for name in names if not name.startswith("_")] or names


def folded(source: str, label: str = "") -> str:
    """The source behind one line, which by default names its first few definitions."""
    if not label:
        names = [f"<code>{name}</code>" for name in defined_in(source)]
        label = "The source of " + ", ".join(names if len(names) <= 4 else [*names[:4], "…"])
    start, end = (f"<span hidden>{mark}</span>" for mark in UNSEARCHED)
    opening = f'<details class="source"><summary>{label}</summary>{start}'
    return f"{raw_html(opening)}\n\n{block(source)}\n\n{raw_html(f'{end}</details>')}"


def code_of(cells: list[NbCell]) -> str:
    return "\n\n\n".join(re.sub(r"(?m)^#\|.*\n", "", cell.source) for cell in cells)


def treatment(cell: NbCell) -> str:
    directives = set(cell.directives_) if cell.cell_type == "code" else set()
    if not directives & {"export", "exports", "exporti"}:
        return "dropped" if "hide" in directives else "as it is"
    if all(isinstance(n, ast.Import | ast.ImportFrom) for n in ast.parse(cell.source).body):
        return "dropped"
    return "open" if directives & {"exports", "echo"} else "folded"


def shows_signatures(cell: NbCell) -> bool:
    return "export" in cell.directives_ and "code-fold" not in cell.directives_


class Sources(Processor):
    """Shows or folds the exported cells. Neighbours share one block."""

    def begin(self) -> None:
        kept = [cell for cell in self.nb.cells if treatment(cell) != "dropped"]
        page = []
        foot = []
        for how, group in groupby(kept, treatment):
            cells = list(group)
            if how == "as it is":
                page += cells
                continue
            code = code_of(cells)
            public = code_of([cell for cell in cells if shows_signatures(cell)])
            if how == "open":
                page.append(block(code, ".definition"))
            elif public:
                page.append(f"{block(outline(public), '.definition')}\n\n{folded(code)}")
            elif re.search(r"(?m)^def (exhibits|sections|_\w+_exhibits)\(", code):
                foot.append(code)  # it would interrupt the results that it makes
            else:
                page.append(folded(code))
        if foot:
            page.append(folded("\n\n\n".join(foot), "How this page's tables and figures are made"))
        self.nb.cells[:] = [
            mk_cell(part, "markdown") if isinstance(part, str) else part for part in page
        ]


class Filter(FilterDefaults):
    def procs(self) -> list[object]:
        first, *rest = (proc for proc in self.base_procs() if proc.__name__ not in SKIPPED)
        return [first, Sources, *rest]


def reference_entry(cell: NbCell) -> None:
    """Under the heading of a public name, puts its anchor, its definition and a link."""
    heading, _, rest = cell.source.partition("\n")
    if name := entries().get(heading.removeprefix("## ")):
        page = f"[Its page](../{name.notebook.relative_to(NBS).as_posix()}), with its code."
        anchor = f"{heading} {{#{heading[3:].replace('.', '-')}}}"
        lead = block(outline(name.source), ".definition") if name.source else name.doc
        cell.source = "\n\n".join([anchor, lead, f"{rest.strip()} {page}"])


def with_claims_linked(table: str, page: str) -> str:
    """Gives each row of the scorecard an anchor, and points a stage's verdicts at theirs."""
    if table.startswith("**Scorecard.**") and page == "07_claims":
        return re.sub(r"(?m)^\| (\d+)\. ", r"| [\1.]{#claim-\1} ", table)
    if table.startswith("**Verdicts.**"):
        return re.sub(r"(?m)^\| (\d+)(\. .*?) \|", r"| [\1\2](07_claims.ipynb#claim-\1) |", table)
    return table


def coloured(text: str) -> str:
    """Gives a yes, a no or an unclear its colour, where it opens an answer or fills a cell."""

    def span(found: re.Match[str]) -> str:
        return f"[{found[0]}]{{.verdict .{found['word'].lower()}}}"

    word = "(?P<word>Yes|No|Unclear)"
    text = re.sub(rf"(?m)^\*\*{word}\.\*\*", span, text)
    return re.sub(rf"(?<=\| ){word}(: [a-z ]+)?(?= \|)", span, text)


def fitted(table: str) -> str:
    """A table of verdicts becomes a card for each row, labelled from its header."""
    if header := re.search(r"(?m)^\| ([^|]* \| verdict \|.*) \|$", table):
        labels = (json.dumps(f"{name}: ") for name in header[1].split(" | "))
        style = "; ".join(f"--label-{n}: {label}" for n, label in enumerate(labels, start=1))
        return f"::: {{.cards style='{style}'}}\n{table}\n:::"
    return f"::: wordy\n{table}\n:::" if re.search(r"(?m)^\| -{40} ", table) else table


def with_words_anchored(glossary: str) -> str:
    """Gives each row of the glossary an anchor, for the search and for links."""

    def anchored(row: re.Match[str]) -> str:
        slug = re.sub(r"\W+", "-", row[1].lower()).strip("-")
        return f"| [{row[1]}]{{#word-{slug}}} |"

    return re.sub(r"(?m)^\| ([^|]+) \|(?!.*\n\|-)", anchored, glossary)


def origin(path: Path, repository: str) -> str:
    """Where a page comes from, with links if the project has an address."""
    name = f"nbs/{path.relative_to(NBS).as_posix()}"
    module = f", which makes `{module_of(path)}`" if module_of(path) else ""
    if not repository:
        return f"[From `{name}`{module}]{{.origin}}"
    source = f"{repository}/blob/main/{name}"
    colab = source.replace("https://github.com/", "https://colab.research.google.com/github/")
    links = f"[Open in Colab]({colab}), then run `%pip install git+{repository}`"
    return f"[From [`{name}`]({source}){module}. {links}]{{.origin}}"


def tidy(cell: NbCell, page: str) -> None:
    """Leaves out what every stage page repeats, and fits outputs to the site."""
    is_job = JOB.match(cell.source)  # it prints where the runs are from
    if is_job or "parameters" in cell.metadata.get("tags", []):
        cell.source = f"#| hide\n{cell.source}"
    elif cell.cell_type == "code" and cell.source.startswith(DISPLAYS):
        cell.source = f"#| echo: false\n{cell.source}"
    for data in (output.get("data", {}) for output in cell.get("outputs", [])):
        if "text/markdown" in data:
            text = with_claims_linked("".join(data["text/markdown"]), page)
            data["text/markdown"] = fitted(coloured(text))
        if "text/html" in data:  # for an HTML output, Quarto would load jQuery from a CDN
            zoom = r'<label class="zoom"><input type="checkbox" aria-label="Enlarge">\g<0></label>'
            html = re.sub("<img [^>]*>", zoom, "".join(data["text/html"]))
            data.clear()
            data["text/markdown"] = raw_html(html)


def move_links(cell: NbCell, notebook: Path, parts: dict[Path, Part]) -> None:
    if cell.cell_type == "markdown":
        cell.source = with_links_moved(cell.source, notebook, parts)
    for data in (output.get("data", {}) for output in cell.get("outputs", [])):
        if "text/markdown" in data:
            data["text/markdown"] = with_links_moved(data["text/markdown"], notebook, parts)


def processed(path: Path, repository: str, parts: dict[Path, Part]) -> AttrDict:
    notebook = read_nb(path)
    for cell in notebook.cells:
        tidy(cell, path.stem)
        if path.stem == "interface" and cell.cell_type == "markdown":
            reference_entry(cell)
        if path.stem == "glossary":
            cell.source = with_words_anchored(cell.source)
        move_links(cell, path, parts)
    imports = imports_for(path)
    if imports.code:
        example = f"# what the examples below use\n{imports.code}"
        notebook.cells.insert(imports.before, mk_cell(example, metadata=AttrDict()))
    if path.stem not in ("index", "playground"):
        notebook.cells.insert(1, mk_cell(origin(path, repository), "markdown"))
    Filter()(notebook)
    return notebook


def write_section(section: dict, notebooks: dict[Path, AttrDict], parts: dict[Path, Part]) -> None:
    cells = [mk_cell(f"---\ntitle: {section['section']}\n---", "raw")]
    for path in (NBS / entry for entry in section["contents"]):
        cells += as_part(notebooks[path].cells, parts[path])
    write_nb(new_nb(cells, notebooks[path].metadata), PROC / page_of(section).relative_to(NBS))


def main() -> None:
    shutil.rmtree(PROC, ignore_errors=True)
    shutil.copytree(NBS, PROC, ignore=shutil.ignore_patterns(".*", "*.ipynb"))
    write_models(PROC / "playground/models.js")
    settings = ConfigParser()
    settings.read(ROOT / "settings.ini", encoding="utf-8")
    repository = settings["DEFAULT"]["repository"].removesuffix(".git").rstrip("/")

    project = yaml.safe_load((NBS / "_quarto.yml").read_bytes())
    *book, library = project["website"]["sidebar"]["contents"]
    parts = parts_of(library)
    pages = [page_of(section).relative_to(NBS).as_posix() for section in library["contents"]]
    library_entry = {"section": library["section"], "href": "library.md", "contents": pages}
    project["website"]["sidebar"]["contents"] = [*book, library_entry]
    (PROC / "_quarto.yml").write_text(yaml.safe_dump(project, sort_keys=False), encoding="utf-8")
    (PROC / "library.md").write_text(listing(library, parts), encoding="utf-8")

    notebooks = {path: processed(path, repository, parts) for path in NOTEBOOKS}
    for path in notebooks.keys() - parts:
        write_nb(notebooks[path], PROC / path.relative_to(NBS))
    for section in library["contents"]:
        write_section(section, notebooks, parts)


if __name__ == "__main__":
    main()
