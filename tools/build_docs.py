"""Turns the notebooks, with their saved outputs, into Quarto's input in _proc/. Nothing is run.

These are nbdev's own processors, less those that execute cells or guess links. One of ours goes
first, and decides how much of each cell a reader sees; the contributing page has the rules.
"""

import ast
import shutil
from itertools import groupby
from pathlib import Path

from fastcore.nbio import NbCell, mk_cell, read_nb, write_nb
from interface import example, public_names
from nbdev.process import Processor
from nbdev.processors import FilterDefaults

import stagedgpt

ROOT = Path(__file__).resolve().parent.parent
SKIPPED = {"add_show_docs", "exec_show_docs", "add_links", "add_fold", "mv_exports"}


def outline(source: str) -> str:
    """The source without function bodies or private members."""
    lines, dropped = source.splitlines(), set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.FunctionDef):
            start = min(part.lineno for part in (node, *node.decorator_list)) - 2
            hidden = node.name.startswith("_")
            dropped.update(range(start if hidden else node.body[0].end_lineno, node.end_lineno))
    kept = (line for i, line in enumerate(lines) if i not in dropped and "# private" not in line)
    return "\n".join(kept).strip()


def block(source: str, *classes: str) -> str:
    return f"````{{{' '.join(['.python', *classes])}}}\n{source}\n````"


def folded(source: str) -> str:
    """The source behind one line that names its first few definitions."""
    names = [node.name for node in ast.parse(source).body if hasattr(node, "name")]
    names = [name for name in names if not name.startswith("_")] or names
    label = ", ".join(f"<code>{name}</code>" for name in names[:4]) + ", …" * (len(names) > 4)
    summary = f"<summary>Code{': ' * bool(names)}{label}</summary>"
    return f'```{{=html}}\n<details class="source">{summary}\n```\n\n{block(source)}\n\n</details>'


def code_of(cell: NbCell) -> str:
    return "\n".join(line for line in cell.source.splitlines() if not line.startswith("#|"))


def treatment(cell: NbCell) -> str:
    if cell.cell_type != "code" or not {"export", "exports", "exporti"} & set(cell.directives_):
        return "as it is"
    if all(isinstance(n, ast.Import | ast.ImportFrom) for n in ast.parse(cell.source).body):
        return "dropped"
    if "exports" in cell.directives_ or "echo" in str(list(cell.directives_)):
        return "open"
    return "outlined" if "export" in cell.directives_ else "folded"


class Sources(Processor):
    """Shows, outlines or folds the exported cells. Neighbours share one block."""

    def begin(self) -> None:
        shown = []
        for how, group in groupby(self.nb.cells, treatment):
            cells = list(group)
            source = "\n\n\n".join(map(code_of, cells))
            if how == "as it is":
                shown += cells
            elif how == "open":
                shown.append(mk_cell(block(source, ".definition"), "markdown"))
            elif how != "dropped":
                lead = block(outline(source), ".definition") if how == "outlined" else ""
                shown.append(mk_cell(f"{lead}\n\n{folded(source)}", "markdown"))
        self.nb.cells[:] = shown


class Filter(FilterDefaults):
    def procs(self) -> list[object]:
        first, *rest = (proc for proc in self.base_procs() if proc.__name__ not in SKIPPED)
        return [first, Sources, *rest]


def interface_tables() -> str:
    """The public names, each linked to its page and to an example."""
    top, rest = [], []
    for name in (name for name in public_names() if "." not in name.name):
        short = name.name in stagedgpt.__all__
        path = name.name if short else f"{name.module.partition('.')[2]}.{name.name}"
        (top if short else rest).append(
            f"| [`{path}`]({name.notebook.name}) | {name.doc} [Example]({example(name).name}) |"
        )
    sections = {
        "## At the top\n\nAfter `import stagedgpt as sg`, these are `sg.run` and so on.": top,
        "## In modules\n\nImport these as in `from stagedgpt.packs import MIXED`.": rest,
    }
    return "\n\n".join(
        "\n".join([lead, "", "| name | what it is |", "|---|---|", *rows])
        for lead, rows in sections.items()
    )


def tidy(cell: NbCell) -> None:
    """Leaves out what every stage page repeats, and keeps outputs off the network."""
    if "parameters" in cell.metadata.get("tags", []):
        cell.source = f"#| hide\n{cell.source}"
    elif cell.cell_type == "code" and cell.source.startswith(("shown[", "results = page_results(")):
        cell.source = f"#| echo: false\n{cell.source}"
    for data in (output.get("data", {}) for output in cell.get("outputs", [])):
        if "text/html" in data:  # for an HTML output, Quarto would load jQuery from a CDN
            raw = "".join(data["text/html"])
            data.clear()
            data["text/markdown"] = f"```{{=html}}\n{raw}\n```"


def main() -> None:
    shutil.rmtree(ROOT / "_proc", ignore_errors=True)
    shutil.copytree(ROOT / "nbs", ROOT / "_proc", ignore=shutil.ignore_patterns(".*", "runs"))
    for path in (ROOT / "_proc").glob("*.ipynb"):
        notebook = read_nb(path)
        for cell in notebook.cells:
            tidy(cell)
        if path.stem == "12c_interface":
            notebook.cells.append(mk_cell(interface_tables(), "markdown"))
        Filter()(notebook)
        write_nb(notebook, path)


if __name__ == "__main__":
    main()
