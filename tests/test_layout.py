"""The book is on top, the machinery is below it, and imports only run down the layers."""

import ast
import json
import re
from importlib import import_module
from pathlib import Path

import pytest
from interface import NBS, NOTEBOOKS, module_of

import stagedgpt

PACKAGE = Path(stagedgpt.__file__).parent
LAYERS = """
    core operations data shapes
    text: vocabulary files examples
    tasks corpus exhibits places frames modules decoding
    text: decoding
    model
    learning: menu model
    scoring networks
    text: fitting
    training rows lessons
    backends: common lanes layers cpu stacked choice precision trainers
    learning: kernel pruning timings
    parts: schemes pointers probes lengths splits packs
    workers
    runs: identity store origins measures checks legacy model_files variations study design stats
    show: summaries plots
    runs: results catalogue housekeeping loading execute running
    pages
    show: heat_map tables figures pictures
    reading: numbers problems replies answers patterns columns logs files
    asking: questions models hf endpoint
    diagnostics: rungs scores profile groups search faults findings plots result diagnosis
    inspection: inside lens grid
    stages: splits layout carry recomposition bridge tens mistakes
    verdicts claims seed_sets
    beyond: controls outcomes conditions operations sensitivity explanations
    beyond: cases premises rules text_proof proof learned
    beyond: window crossing examples search alignment fair
    report bench chapters
    commands: train runs diagnosis
    cli
"""
ORDER = [
    ".".join(filter(None, ["stagedgpt", package, name]))
    for package, _, names in (line.strip().rpartition(":") for line in LAYERS.splitlines())
    for name in names.split()
]
BOOK = [NBS / "index.ipynb", *sorted(NBS.glob("[0-9]*.ipynb"))]


def imported(module):
    """The package's modules that this one imports, inside functions too."""
    path = PACKAGE.parent.joinpath(*module.split(".")).with_suffix(".py")
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (a.name for a in node.names if a.name.startswith("stagedgpt."))
        elif isinstance(node, ast.ImportFrom):
            parents = module.split(".")[: -node.level] if node.level else []
            source = ".".join(filter(None, [*parents, node.module]))
            if source in ORDER:
                yield source
            elif source.startswith("stagedgpt"):
                yield from (f"{source}.{a.name}" for a in node.names)


@pytest.mark.parametrize("module", ORDER)
def test_a_module_imports_only_from_those_before_it(module):
    assert set(imported(module)) <= set(ORDER[: ORDER.index(module)])


def test_each_module_has_one_notebook_in_its_place():
    """A repeated `default_exp` would silently overwrite the first."""
    assert sorted(filter(None, map(module_of, NOTEBOOKS))) == sorted(ORDER)
    for path in NBS.glob("lib/**/*.ipynb"):
        assert module_of(path).split(".")[1:] == [*path.relative_to(NBS).with_suffix("").parts[1:]]


def shown(path):
    """What a reader sees of each cell: its prose, or its open code and its outputs."""
    for cell in json.loads(path.read_bytes())["cells"]:
        source = "".join(cell["source"])
        folded = re.match(r"#\| (hide|default_exp|exporti(?!\n#\| echo: true))", source)
        outputs = (
            o.get("data", {}).get("text/plain") or o["text"] for o in cell.get("outputs", [])
        )
        source = "" if source.startswith("#| echo: false") else source
        yield "" if folded else "\n".join([source, *map("".join, outputs)])


@pytest.mark.parametrize(
    "word",
    ["suite", "pack", "family", "c2", "high2", "h0", "h1", "t1", "ctrl3", "tailhigh", "ctrl4"],
)
def test_a_code_name_is_explained_where_it_first_appears(word):
    """The book puts a word in bold where it gives its meaning."""
    used = re.compile(rf"(?<![a-z]){word}s?(?![a-z])", re.IGNORECASE)
    first = next(text for path in BOOK for text in shown(path) if used.search(text))
    assert re.search(rf"\*\*`?{word}`?\*\*", first), first


@pytest.mark.parametrize("path", sorted(NBS.glob("0[3-6]*.ipynb")), ids=lambda path: path.stem)
def test_a_stage_has_a_legend_of_its_families(path):
    legend = re.findall(r"(?m)^\| \**`(\w+)`", "\n".join(shown(path)))
    assert sorted(legend) == sorted(import_module(module_of(path)).STUDY.recipes)
