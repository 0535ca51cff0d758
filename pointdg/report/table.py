"""A table of results, apart from any format."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from pointdg.inference.scores import Scores, omissions
from pointdg.report.finished import FinishedRun

ORACLE = "oracle"
PUBLISHED = "published"
PUBLISHED_ORACLE = "published oracle"
MISSING = "–"
PRETRAINED = "†"
MEANING = f"Mean ± standard error over seeds; {MISSING} has no finished run."

_ORDER = ("counted", "overall", "class mean", ORACLE, PUBLISHED, PUBLISHED_ORACLE)
_MOST_SIDE_BY_SIDE = 6


def left_out(runs: Sequence[FinishedRun]) -> list[str]:
    return [*dict.fromkeys(sentence for run in runs for sentence in omissions(run.results))]


def pretrained_weights(runs: Sequence[FinishedRun]) -> str:
    return ", ".join(sorted({name for run in runs if (name := run.results["pretrained"])}))


def pretraining_notes(runs: Sequence[FinishedRun]) -> list[str]:
    weights = pretrained_weights(runs)
    return [f"{PRETRAINED} The backbone is pretrained on outside data: {weights}."] if weights else []


@dataclass(frozen=True)
class Cell:
    """One value for each seed, or the one that a paper prints."""

    values: tuple[float, ...]
    quoted: bool = False
    digits: int = 1

    @property
    def mean(self) -> float:
        return statistics.fmean(self.values)

    @property
    def error(self) -> float | None:
        return statistics.stdev(self.values) / math.sqrt(len(self.values)) if len(self.values) > 1 else None

    def text(self, seeds: int = 0) -> str:
        """It says so if it has fewer values than its line has `seeds`."""
        if self.quoted:
            return str(self.values[0])
        error = "" if self.error is None else f" ± {self.error:.{self.digits}f}"
        return f"{self.mean:.{self.digits}f}{error}" + (f" (n={len(self.values)})" if len(self.values) < seeds else "")


@dataclass(frozen=True)
class Line:
    """`cells` are by column and measure. A `quoted` line has published figures alone.

    `pretrained` names the weights from outside data that its runs started from.
    """

    labels: tuple[str, ...]
    cells: dict[tuple[str, str], Cell]
    quoted: bool = False
    pretrained: str = ""

    @property
    def seeds(self) -> int:
        return max((len(cell.values) for cell in self.cells.values() if not cell.quoted), default=0)


@dataclass(frozen=True)
class Confusion:
    """Summed over seeds, with a row for each true class."""

    line: str
    column: str
    classes: list[str]
    counts: list[list[int]]

    @classmethod
    def of(cls, line: str, column: str, runs: Sequence[FinishedRun], domain: str) -> "Confusion":
        matrices = [run.results["accuracy"][domain]["confusion"] for run in runs]
        counts = [[sum(cells) for cells in zip(*rows, strict=True)] for rows in zip(*matrices, strict=True)]
        return cls(line, column, runs[0].results["classes"], counts)


@dataclass(frozen=True)
class Scoring:
    """A line's runs on one domain, one for each seed."""

    line: str
    column: str
    runs: Sequence[FinishedRun]
    domain: str

    @property
    def scores(self) -> list[Scores]:
        return [run.results["accuracy"][self.domain] for run in self.runs]


@dataclass(frozen=True)
class Grid:
    """A table as text. `blocks` has the rows of each line; the first `text_columns` hold no figures.

    If there are `groups`, each stands above an equal share of the columns of figures.
    """

    header: list[str]
    blocks: list[list[list[str]]]
    text_columns: int
    groups: Sequence[str] = ()

    @property
    def span(self) -> int:
        return (len(self.header) - self.text_columns) // len(self.groups)

    def full_header(self, separator: str) -> list[str]:
        """Each title after its group's."""
        above = [""] * self.text_columns + [group for group in self.groups for _ in range(self.span)]
        return [f"{group}{separator}{title}" if group else title for group, title in zip_longest(above, self.header)]

    @property
    def rows(self) -> list[list[str]]:
        return [row for block in self.blocks for row in block]


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    labels: list[str]
    columns: list[str]
    lines: list[Line]
    notes: list[str]
    runs: list[FinishedRun] = field(default_factory=list)
    confusions: list[Confusion] = field(default_factory=list)
    scorings: list[Scoring] = field(default_factory=list)

    @property
    def measures(self) -> list[str]:
        present = {measure for line in self.lines for _, measure in line.cells}
        return [measure for measure in _ORDER if measure in present] or ["overall"]

    def marked_labels(self, line: Line) -> list[str]:
        marked = self.labels.index("Backbone") if "Backbone" in self.labels else 0
        return [
            f"{text} {PRETRAINED}" if line.pretrained and index == marked else text
            for index, text in enumerate(line.labels)
        ]

    def grid(self, repeat_labels: bool = False) -> Grid:
        """The measures stand side by side while the table stays narrow, and else one below the other."""
        measures = self.measures
        stacked = len(measures) > 1 and len(self.columns) * len(measures) > _MOST_SIDE_BY_SIDE
        header = [*self.labels, *(["Seeds"] if self.runs else []), *(["Accuracy"] if stacked else [])]
        keys = [(column, measure) for column in self.columns for measure in measures]
        blocks = []
        for line in self.lines:
            labels = [*self.marked_labels(line), *(["quoted" if line.quoted else str(line.seeds)] if self.runs else [])]
            if not stacked:
                blocks.append([[*labels, *(self._text(line, *key) for key in keys)]])
                continue
            present = {measure for _, measure in line.cells} | (set() if line.quoted else {"overall"})
            rows = [[m, *(self._text(line, column, m) for column in self.columns)] for m in measures if m in present]
            later = labels if repeat_labels else [""] * len(labels)
            blocks.append([[*(later if index else labels), *row] for index, row in enumerate(rows)])
        if stacked or len(measures) == 1:
            return Grid([*header, *self.columns], blocks, len(header))
        return Grid([*header, *(measure for _, measure in keys)], blocks, len(header), self.columns)

    def _text(self, line: Line, column: str, measure: str) -> str:
        """Blank where nothing is due: no run would fill it."""
        if cell := line.cells.get((column, measure)):
            return cell.text(line.seeds)
        never = line.quoted or measure.startswith(PUBLISHED) or (column, "overall") in line.cells
        return "" if never else MISSING
