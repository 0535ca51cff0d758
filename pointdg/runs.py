"""The files of a run's folder, which are all that a report reads."""

import csv
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pointdg.errors import UserError
from pointdg.files import atomic_path, write_text

FORMAT_VERSION = 1

BEST = "best.ckpt"
LAST = "last.ckpt"
CONFIG = "config.yaml"
METRICS = "metrics.csv"
PREDICTIONS = "predictions.csv"
RESULTS = "results.json"

Results = dict[str, Any]


def write_results(folder: Path, results: Results) -> None:
    write_text(folder / RESULTS, json.dumps({"format_version": FORMAT_VERSION, **results}, indent=1) + "\n")


def read_results(folder: Path) -> Results:
    path = folder / RESULTS
    try:
        results = json.loads(path.read_bytes())
        if results["format_version"] <= FORMAT_VERSION:
            return results
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} is damaged or not pointdg's. Move it away, and run its command again.") from error
    raise UserError(f"{path} has the newer format {results['format_version']}. Upgrade pointdg to open it.")


def as_text(cell: Any) -> Any:
    """A CSV cell that a spreadsheet will not take for a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def write_csv(path: Path, rows: Iterable[Iterable[Any]]) -> None:
    with atomic_path(path) as scratch, scratch.open("w", newline="", encoding="utf-8", errors="replace") as file:
        csv.writer(file).writerows(map(as_text, row) for row in rows)


def write_metrics(folder: Path, rows: Sequence[Mapping[str, float]]) -> None:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    write_csv(folder / METRICS, [columns, *([row.get(column) for column in columns] for row in rows)])


def read_metrics(folder: Path) -> list[dict[str, float]]:
    with (folder / METRICS).open(newline="", encoding="utf-8") as file:
        return [{column: float(cell) for column, cell in row.items() if cell} for row in csv.DictReader(file)]
