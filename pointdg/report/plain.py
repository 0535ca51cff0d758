"""The table of runs that belong to no experiment."""

from collections.abc import Sequence
from pathlib import Path

from pointdg.config.settings import Settings, written
from pointdg.report.finished import FinishedRun, by_settings
from pointdg.report.table import (
    MEANING,
    Cell,
    Confusion,
    Line,
    Scoring,
    Table,
    left_out,
    pretrained_weights,
    pretraining_notes,
)
from pointdg.runs import differences
from pointdg.specs import digest

_LABELS = ["Folder", "Method", "Backbone", "Data", "Differs by", "Source", "Domain", "Role"]
_COLUMN = "Accuracy"


def plain_table(runs: Sequence[FinishedRun], folder: Path, title: str) -> Table:
    """A line for each scored domain. Only runs that differ in nothing but the seed are averaged."""
    groups = sorted(by_settings(runs), key=lambda group: (_names(group[0]), group[0].sources))
    lines, confusions, scorings = [], [], []
    for group in groups:
        first = group[0]
        siblings = [other[0] for other in groups if _names(other[0]) == _names(first)]
        place = str(first.folder.relative_to(folder)) if first.folder != folder else folder.name
        place += f" and {len(group) - 1} more" if len(group) > 1 else ""
        labels = (place, *_names(first), _differences(first, siblings), "+".join(first.sources))
        for domain, scores in first.results["accuracy"].items():
            seeds = [run.results["accuracy"][domain] for run in group]
            cells = {
                (_COLUMN, "overall"): Cell(tuple(each["overall"] for each in seeds)),
                (_COLUMN, "class mean"): Cell(tuple(each["class_mean"] for each in seeds)),
            }
            scored = domain if scores["split"] == "test" else f"{domain} ({scores['split']})"
            lines.append(Line((*labels, scored, scores["role"]), cells, pretrained=pretrained_weights(group)))
            confusions.append(Confusion.of(place, domain, group, domain))
            scorings.append(Scoring(place, domain, group, domain))
    notes = [f"Accuracy in % of each run's chosen checkpoint. {MEANING}", *pretraining_notes(runs), *left_out(runs)]
    return Table("runs", title, _LABELS, [_COLUMN], lines, notes, list(runs), confusions, scorings)


def _names(run: FinishedRun) -> tuple[str, ...]:
    return run.config["choices"]["method"], run.config["choices"]["backbone"], run.data_name


def _differences(run: FinishedRun, siblings: Sequence[FinishedRun]) -> str:
    """What tells a run from others of its method, backbone and benchmark."""

    def settings(each: FinishedRun) -> Settings:
        every: Settings = {
            "augment": each.config["choices"]["augment"],
            **each.identity["settings"],
            **each.identity["reading"],
        }
        return {key: value for key, value in every.items() if key not in ("seed", "data.sources", "data.root")}

    own, others = settings(run), [settings(sibling) for sibling in siblings]
    same_augment = [other for other in others if other["augment"] == own["augment"]]
    parts = [
        f"{key}={written(value)}"
        for key, value in own.items()
        if any(other.get(key) != value for other in (same_augment if key.startswith("augment.") else others))
    ]
    twins = [each for each in siblings if settings(each) == own and each.sources == run.sources]
    if any(twin.results["data"]["fingerprint"] != run.results["data"]["fingerprint"] for twin in twins):
        parts.append(f"data {run.results['data']['fingerprint'][:8]}")
    if any(differences(run.identity, twin.identity, ignoring=["seed"]) for twin in twins):
        parts.append(f"code {digest(run.identity['code'])[:8]}")
    return " ".join(parts)
