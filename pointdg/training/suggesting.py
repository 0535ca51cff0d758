"""Names the unlabelled scans of a finished adaptation that are most worth labelling."""

import numpy as np

from pointdg.data.batches import UNLABELLED
from pointdg.files import write_csv
from pointdg.inference.classifier import BATCH_SIZE, load
from pointdg.inference.labelling import worth_labelling
from pointdg.inference.scores import UNKNOWN
from pointdg.runs import TO_LABEL
from pointdg.training.devices import devices
from pointdg.training.plan import Run

HEADER = ("file", "predicted", "confidence")
_MOST_CONSIDERED = 4096


def suggest_labels(run: Run, count: int) -> list[tuple[str, str, float]]:
    """The rows of to_label.csv, which it writes if there are any."""
    scans, seed, rows = run.data.scans, run.config["seed"], []
    assert scans
    unlabelled = np.flatnonzero(scans.labels == UNLABELLED)
    if count and len(unlabelled):
        # A model that has trained on nothing but its own answers no longer doubts the wrong ones.
        judge = run.config["init_from"] if len(unlabelled) == len(scans) else None
        model = load(judge or run.folder, devices(run.config)[0], trust=True)
        scans = scans[np.sort(np.random.default_rng(seed).permutation(unlabelled)[:_MOST_CONSIDERED])]
        answers = [each for chunk in scans.chunks(BATCH_SIZE) for each in model.classify(chunk.points().numpy())]
        names = scans.names()
        for index in worth_labelling(answers, count, seed):
            answer = answers[index]
            rows.append((names[index], answer.label or UNKNOWN, round(max(answer.probabilities.values()), 2)))
        write_csv(run.folder / TO_LABEL, [HEADER, *rows])
    return rows
