"""The table of runs that belong to no experiment."""

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pointdg.report.finished import FinishedRun
from pointdg.report.table import MEANING, Cell, Confusion, Line, Table

_LABELS = ["Folder", "Method", "Backbone", "Data", "Differs by", "Source", "Domain", "Role"]
_COLUMN = "Accuracy"


def plain_table(runs: Sequence[FinishedRun], folder: Path, title: str) -> Table:
    """A line for each scored domain. Only runs that differ in nothing but the seed are averaged."""
    alike = defaultdict(list)
    for run in runs:
        alike[frozenset(run.protocol.items()), run.sources, run.target, run.results["data"]["fingerprint"]].append(run)
    groups = sorted(alike.values(), key=lambda group: (_names(group[0]), group[0].sources))
    lines, confusions = [], []
    for group in groups:
        first = group[0]
        siblings = [other[0] for other in groups if _names(other[0]) == _names(first)]
        place = str(first.folder.relative_to(folder)) if first.folder != folder else folder.name
        place += f" and {len(group) - 1} more" if len(group) > 1 else ""
        labels = (place, *_names(first), _differences(first, siblings), "+".join(first.sources))
        for domain, scores in first.results["accuracy"].items():
            cells = {
                (_COLUMN, key.replace("_", " ")): Cell(tuple(run.results["accuracy"][domain][key] for run in group))
                for key in ("overall", "class_mean")
            }
            scored = domain if scores["split"] == "test" else f"{domain} ({scores['split']})"
            lines.append(Line((*labels, scored, scores["role"]), cells))
            confusions.append(Confusion.of(place, domain, group, domain))
    notes = [f"Accuracy in % of each run's chosen checkpoint. {MEANING}"]
    return Table("runs", title, _LABELS, [_COLUMN], lines, notes, list(runs), confusions)


def _names(run: FinishedRun) -> tuple[str, ...]:
    return run.choices["method"], run.choices["backbone"], run.data_name


def _differences(run: FinishedRun, siblings: Sequence[FinishedRun]) -> str:
    """What tells a run from others of its method, backbone and benchmark."""

    def settings(each: FinishedRun) -> dict[str, Any]:
        return {"augment": each.choices["augment"], "target": each.target, **each.protocol}

    own, others = settings(run), [settings(sibling) for sibling in siblings]
    same_augment = [other for other in others if other["augment"] == own["augment"]]
    parts = [
        f"{key}={value if isinstance(value, str) else json.dumps(value)}"
        for key, value in own.items()
        if value is not None
        and any(other.get(key) != value for other in (same_augment if key.startswith("augment.") else others))
    ]
    twins = [sibling for sibling in siblings if settings(sibling) == own and sibling.sources == run.sources]
    return " ".join([*parts, *([f"data {run.results['data']['fingerprint'][:8]}"] if len(twins) > 1 else [])])
