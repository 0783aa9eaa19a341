"""Text, learned attention and a user's own parts, in store format 3 and model-file format 4.

`python store_3.py FOLDER`, at commit 52fca3b, wrote `tests/stores/store_3`.
"""

import runpy
import sys
from dataclasses import replace
from pathlib import Path

import stagedgpt as sg
from stagedgpt import tasks

EARLIER = runpy.run_path(str(Path(__file__).with_name("release_0_3.py")))
TRAIN, TEST = tasks.reverse(4, size=400).split(test=40, seed=0)
MODEL = sg.ModelConfig(width=8, heads=2, positions="absolute")
TEXT = sg.Recipe(MODEL, [sg.Phase(20, [TRAIN])], sg.Optimiser(0.01, 32))
STUDIES = [
    replace(EARLIER["STUDIES"][0], seeds=[7]),
    EARLIER["STUDIES"][-1],  # its score leaves out the problems that it trained on
    sg.Study("text", {"gpt": TEXT, "learned": sg.Learning(TRAIN, scale=0.2)}, [7], [TEST]),
]

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for number, study in enumerate(STUDIES):
        results = sg.run(study, store=folder, backend="reference", device="cpu", workers=1)
        results.frame.to_csv(folder / f"results{number}.csv", index=False)
        results.curves().to_csv(folder / f"curves{number}.csv", index=False)
        for family in study.recipes:
            sg.save_model(results.model(family, 7), folder / f"{family}.safetensors")
