"""Every notebook runs from top to bottom, and its examples hold."""

import ast
import json
import os
from pathlib import Path

import nbformat
import pytest
from interface import NBS, NOTEBOOKS, examples
from nbdev import test as nbdev_test
from pasting import imports_for, undefined

from stagedgpt import exhibits


def test_no_notebook_is_missed():
    """Another way to list them, so that a notebook in a new folder cannot go unrun."""
    walk = [folder for folder in os.walk(NBS) if ".ipynb_checkpoints" not in folder[0]]
    found = {
        Path(root, name) for root, _, names in walk for name in names if name.endswith("ipynb")
    }
    (cases,) = (mark.args[1] for mark in test_notebook.pytestmark)
    assert set(cases) == found and NBS / "lib/runs/store.ipynb" in found


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebook(path, monkeypatch):
    monkeypatch.setitem(exhibits._STYLE, "figure.dpi", 50)  # each is drawn, but none is kept
    nbformat.validate(json.loads(path.read_bytes()))  # after --save, run nbdev-clean
    passed, _ = nbdev_test.test_nb(path, profile=False)
    assert passed, "the cell and its traceback are in the captured stderr"


def test_every_study_page_takes_parameters():
    """Without the tag, papermill would ignore the seed and report success. They come first."""
    tagged = {}
    for path in NOTEBOOKS:
        cells = json.loads(path.read_bytes())["cells"]
        if any("".join(cell["source"]).startswith("results = page_results(") for cell in cells):
            found = [c for c in cells if "parameters" in c["metadata"].get("tags", [])]
            assert found == [next(c for c in cells if c["cell_type"] == "code")], path.stem
            tagged[path.stem] = ast.unparse(ast.parse("".join(found[0]["source"])))
    defaults = "seed = None\ndevice = 'auto'\nbackend = 'auto'\nstore = 'runs'\nscale = 1.0"
    assert {"02g_split_study", "04_carry_probe", "06_tens_residual"} < set(tagged)
    assert tagged == dict.fromkeys(tagged, defaults)


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_the_open_examples_can_be_pasted_in_order(path):
    """They need nothing from a hidden cell, but for the imports that the site adds."""
    imports = imports_for(path)
    assert not imports.unmet, "only a hidden cell makes these names"
    exec(imports.code, {})


def test_no_saved_exhibit_is_only_its_caption():
    """IPython falls back to plain text when a figure cannot be drawn, and the cell still passes."""
    for path in NOTEBOOKS:
        for cell in json.loads(path.read_bytes())["cells"]:
            if "".join(cell["source"]).startswith("shown["):
                kinds = {kind for output in cell["outputs"] for kind in output.get("data", {})}
                assert kinds & {"image/png", "text/markdown"}, (path.name, cell["source"])


def test_an_example_that_leans_on_a_hidden_cell_is_found(tmp_path):
    cells = [
        "#| default_exp toy",
        "#| exporti\nimport numpy as np\nSIZE = 3",
        "#| hide\nfrom os import sep as slash\nsecret = 1",
        "#| echo: false\nquiet = secret",
        "own = 2",
        "def add():\n    return own + SIZE + secret",
        "quiet = [quiet + x for x in np.ones(2)]\nprint(slash, later)",
        "later = 1",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    nbformat.write(notebook, tmp_path / "toy.ipynb")
    imports = imports_for(tmp_path / "toy.ipynb")
    assert (imports.unmet, imports.before) == (["secret", "later", "quiet"], 5)
    assert imports.code.splitlines() == [
        "from os import sep as slash",
        "import numpy as np",
        "from stagedgpt.toy import SIZE",
    ]


def test_each_example_of_the_reference_stands_alone():
    assert {name: undefined(code) for name, code in examples() if undefined(code)} == {}
