"""Tables of parameter counts. They need no runs, so the counts are kept in a file beside the runs."""

import json
from pathlib import Path

from pointdg.errors import UserError
from pointdg.files import write_text
from pointdg.report.table import PUBLISHED, Cell, Line, Table
from pointdg.sweeps.composer import Composer
from pointdg.sweeps.experiments import Experiment
from pointdg.sweeps.overrides import Overrides

FORMAT_VERSION = 1
SUFFIX = ".parameters.json"
_CLASSES = 10
_COLUMN = "Million parameters"


def count_parameters(experiment: Experiment, given: Overrides, compose: Composer, parent: Path) -> None:
    # Imported here, since a report needs no PyTorch.
    from pointdg.experiment.fitting import model_spec
    from pointdg.specs import build
    from pointdg.sweeps.expansion import row_overrides

    shaping = {key: text for key, text in given.items() if key.startswith(("backbone.", "head.", "model."))}
    counts = {}
    for row, overrides in row_overrides(experiment, shaping, compose):
        model = build(model_spec(compose(overrides)), num_classes=_CLASSES)
        counts[", ".join(row.labels)] = sum(parameter.numel() for parameter in model.parameters())
    stored = {"format_version": FORMAT_VERSION, "counts": counts, "overrides": [*shaping.values()]}
    write_text(parent / f"{experiment.name}{SUFFIX}", json.dumps(stored, indent=1))


def parameter_table(experiment: Experiment, path: Path) -> Table:
    try:
        stored = json.loads(path.read_bytes())
        counts, overrides = stored["counts"], stored["overrides"]
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} is damaged. Run -m experiment={experiment.name} again.") from error
    lines = []
    for row in experiment.rows:
        cells = {}
        if row.published and (figure := row.published[0]) is not None:
            cells[_COLUMN, PUBLISHED] = Cell((figure,), quoted=True)
        if count := counts.get(", ".join(row.labels)):
            cells[_COLUMN, "counted"] = Cell((count / 1e6,), digits=2)
        lines.append(Line(row.labels, cells))
    notes = [f"Counted with {_CLASSES} classes. Published figures are quoted from the paper.", *experiment.notes]
    notes += [f"Changed from the experiment: {' '.join(overrides)}"] if overrides else []
    return Table(experiment.name, experiment.title, experiment.labels, [_COLUMN], lines, notes)
