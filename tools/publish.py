"""Trains the published runs and copies them into the package. `make publish` calls this.

Usage: python tools/publish.py STORE [STORE ...]. A study that a STORE holds whole, or that is
already published, is not trained again. To train everything anew, first run each study into one.
"""

import re
import shutil
import sys
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from interface import NBS, code_cells

import stagedgpt as sg
from stagedgpt.backends.choice import Engine
from stagedgpt.beyond import alignment, learned, window
from stagedgpt.beyond.conditions import SEEDS, condition_studies
from stagedgpt.beyond.operations import operation_studies
from stagedgpt.report import STUDIES, published_seeds
from stagedgpt.runs.design import Design
from stagedgpt.runs.loading import design_versions, gathered
from stagedgpt.runs.measures import LEARNED
from stagedgpt.runs.store import Store, published_folder
from stagedgpt.stages.mistakes import LATE_REPAIR, SHOWN_MODELS, STAGE_NAMES, TIMELINE, median_seed

# Seed 0 of these ships with its weights: the models that the pages open and diagnose.
WITH_WEIGHTS = SHOWN_MODELS | {
    "crossing": ("column_relative",),
    "fading": ("pruned", "unpruned"),
    "learned": ("addition", "subtraction", "three_operands"),
    "lengths": ("column_distance",),
    "multiplication": ("multiplication",),
    TIMELINE.name: TIMELINE.recipes,
    LATE_REPAIR.name: LATE_REPAIR.recipes,
}
GUIDES = ("your_task", "your_idea", "your_network")  # the studies on these pages are published too


def pack(store: Path) -> None:
    """Replaces the published folder with this store. The same runs give the same bytes."""
    shutil.rmtree(published_folder(), ignore_errors=True)
    shutil.copytree(store / "weights", published_folder() / "weights")
    with zipfile.ZipFile(published_folder() / "records.zip", "w") as archive:
        for path in sorted(store.glob("*/*.json")):
            name = zipfile.ZipInfo(path.relative_to(store).as_posix())
            archive.writestr(name, path.read_bytes(), zipfile.ZIP_DEFLATED)


def guide_studies(guide: str) -> list[sg.Study]:
    """The studies that a guide defines. Its cells that open or show results are left out."""
    names: dict[str, object] = {"__name__": "__main__"}
    for cell in code_cells(NBS / f"guides/{guide}.ipynb"):
        if not re.search(r"sg\.published\(|\bresults\b|\.plot\(", cell):
            exec(cell, names)
    return [each for each in names.values() if isinstance(each, sg.Study)]


def own_studies() -> Iterator[tuple[sg.Study, Sequence[int], float]]:
    """Each published study of the package, with its seeds and its scale."""
    yield from ((module.STUDY, published_seeds(name), 1.0) for name, module in STUDIES.items())
    yield from ((study, SEEDS, scale) for _, study, scale in condition_studies())
    yield from ((study, SEEDS, scale) for _, study, scale in operation_studies())
    others = (TIMELINE, LATE_REPAIR, learned.STUDY, learned.MULTIPLICATION, learned.FADING)
    yield from ((study, study.seeds, 1.0) for study in others)


def ships(study: sg.Study, source: Store) -> Callable[[object, int], bool]:
    """Tells by family and seed whether a run's weights go into the package."""
    if study.name in (window.STUDY.name, alignment.STUDY.name):  # to check each proof
        return lambda family, seed: True
    seeds = [0]
    if study is learned.MULTIPLICATION:  # the model that opens the chapter on the proof
        seeds.append(learned.deceptive_seed(sg.load(study, study.seeds, source.folder)))
    if study.name in STAGE_NAMES:  # the playground's models
        seeds.append(median_seed(study.name, sg.load(study, study.seeds, source.folder)))
    return lambda family, seed: seed in seeds and family in WITH_WEIGHTS.get(study.name, ())


def copy(study: sg.Study, results: sg.Results, fresh: Store) -> None:
    """Puts a study's records and entries into `fresh`, with the weights that ship."""
    source = results.store
    design = Design(study, results.scale)
    versions = design_versions(design, source, Engine())
    is_shipped = ships(study, source)
    for seed in results.seeds:
        (entry, _), _ = gathered(design, seed, source, Engine(), versions)
        for listed in entry.runs:
            record = source.listed(listed)
            shipped = listed.step is None and is_shipped(listed.family, seed)
            weights = source.weights(record) if shipped else None
            if shipped and weights is None:
                sys.exit(f"{source} lacks the weights of {study.name}/{listed.family}, seed {seed}")
            kept = {*(listed.measures or record.scores), LEARNED} - listed.recomputed.keys()
            scores = {name: found for name, found in record.scores.items() if name in kept}
            fresh.save(replace(record, scores=scores), weights)
        fresh.save_entry(replace(entry, version=design.digest or "published", time=0))


def results_in(
    stores: Sequence[Path], study: sg.Study, seeds: Sequence[int], scale: float = 1
) -> sg.Results:
    """Takes the runs from a store, or else from the published ones, or else trains them."""
    for source in (*stores, published_folder()):
        with suppress(sg.InputError):
            return sg.load(study, seeds, source, scale=scale)
    return sg.run(study, seeds, stores[0], scale=scale)


def publish(stores: Sequence[Path]) -> None:
    with TemporaryDirectory() as scratch:
        fresh = Store(scratch)
        guides = [(each, each.seeds, 1.0) for guide in GUIDES for each in guide_studies(guide)]
        for study, seeds, scale in [*own_studies(), *guides]:
            copy(study, results_in(stores, study, seeds, scale), fresh)
        pack(Path(scratch))


if __name__ == "__main__":
    publish([Path(store) for store in sys.argv[1:]])
