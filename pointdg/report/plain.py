"""The table of runs that belong to no experiment."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pointdg.config.settings import Settings, written
from pointdg.report.comparison import Contender, Sample, Standing, compare
from pointdg.report.finished import FinishedRun, by_data, by_settings
from pointdg.report.table import (
    MEANING,
    Cell,
    Confusion,
    Line,
    Scoring,
    Table,
    comparison_notes,
    left_out,
    pretrained_weights,
    pretraining_notes,
    validation_accuracy,
)
from pointdg.runs import differences
from pointdg.specs import digest

_LABELS = ["Folder", "Method", "Backbone", "Data", "Differs by", "Source", "Domain", "Role"]
_COLUMN = "Accuracy"
_MEASURES: dict[str, Literal["overall", "class_mean"]] = {"overall": "overall", "class mean": "class_mean"}


def plain_table(runs: Sequence[FinishedRun], folder: Path, title: str, baseline: str = "") -> Table:
    """A line for each scored domain. Only runs that differ in nothing but the seed are averaged."""
    groups = sorted(by_settings(runs), key=lambda group: (_names(group[0]), group[0].sources))
    contenders = [_contender(group, folder) for group in groups]
    standings = _standings(contenders, baseline)
    lines, confusions, scorings = [], [], []
    for each in contenders:
        first, place, standing = each.runs[0], each.names[0], standings[each]
        siblings = [other[0] for other in groups if _names(other[0]) == _names(first)]
        labels = (place, *_names(first), _differences(first, siblings), "+".join(first.sources))
        for domain, scores in first.results["accuracy"].items():
            keys = {(_COLUMN, measure): (domain, measure) for measure in _MEASURES}
            scored = domain if scores["split"] == "test" else f"{domain} ({scores['split']})"
            line = Line(
                (*labels, scored, scores["role"]),
                {cell: Cell(tuple(one.value for one in each.figures[key].values())) for cell, key in keys.items()},
                pretrained=pretrained_weights(each.runs),
                validation=validation_accuracy(each.runs),
                baseline=standing.baseline,
                differences={cell: found for cell, key in keys.items() if (found := standing.differences.get(key))},
                best={cell for cell, key in keys.items() if key in standing.best},
            )
            lines.append(line)
            confusions.append(Confusion.of(place, domain, each.runs, domain))
            scorings.append(Scoring(place, domain, each.runs, domain))
    notes = [f"Accuracy in % of each run's chosen checkpoint. {MEANING}", *comparison_notes(lines)]
    notes += [*pretraining_notes(runs), *left_out(runs)]
    names = [name for each in contenders for name in each.names]
    return Table("runs", title, _LABELS, [_COLUMN], lines, notes, list(runs), confusions, scorings, names)


def _contender(group: Sequence[FinishedRun], folder: Path) -> Contender:
    """It is known by its first folder, and by its method."""
    first = group[0]
    place = str(first.folder.relative_to(folder)) if first.folder != folder else folder.name
    figures = {
        (domain, measure): {
            run.config["seed"]: Sample(run.results["accuracy"][domain][field], [(run, domain, measure)])
            for run in group
        }
        for domain in first.results["accuracy"]
        for measure, field in _MEASURES.items()
    }
    shown = f"{place} and {len(group) - 1} more" if len(group) > 1 else place
    return Contender((shown, place, first.config["choices"]["method"]), group, figures)


def _standings(contenders: Sequence[Contender], baseline: str) -> dict[Contender, Standing]:
    """Only runs from the same sources of the same data are compared."""
    standings: dict[Contender, Standing] = {}
    for alike in by_data([each.runs[0] for each in contenders]):
        for sources in {run.sources for run in alike}:
            rivals = [each for each in contenders if each.runs[0] in alike and each.runs[0].sources == sources]
            standings |= zip(rivals, compare(rivals, [baseline]), strict=True)
    return standings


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
