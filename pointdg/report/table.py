"""A table of results, apart from any format."""

import math
import statistics
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from pointdg.inference.scores import Scores, omissions
from pointdg.report.finished import FinishedRun

ORACLE = "oracle"
PUBLISHED = "published"
PUBLISHED_ORACLE = "published oracle"
MISSING = "–"
PRETRAINED = "†"
ONE_SEED = "‡"
MEANING = f"Mean ± standard error over seeds; {MISSING} has no finished run."
BOLD_NOTE = "Bold marks the best of a column, and each row whose paired 95% interval against it holds 0."

_ORDER = ("counted", "overall", "class mean", ORACLE, PUBLISHED, PUBLISHED_ORACLE)
_MOST_SIDE_BY_SIDE = 6
_VALIDATION_NOTE = (
    "Validation is the chosen checkpoint's accuracy on the source's validation set, averaged over a row's sources. "
    "Choose settings by it, and not by the targets."
)

# A column and a measure.
Key = tuple[str, str]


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
        return f"{self.mean:.{self.digits}f}{error}{self._fewer_than(seeds)}"

    def _fewer_than(self, seeds: int) -> str:
        return f" (n={len(self.values)})" if len(self.values) < seeds else ""


@dataclass(frozen=True)
class Difference(Cell):
    """From another line, for each seed that both have."""

    interval: tuple[float, float] | None = None

    def text(self, seeds: int = 0) -> str:
        mean, *ends = (f"{value:+z.1f}".replace("-", "−") for value in (self.mean, *(self.interval or ())))
        mark = f" {ONE_SEED}" if ends and len(self.values) == 1 else ""
        return (f"{mean} [{', '.join(ends)}]" if ends else mean) + mark + self._fewer_than(seeds)


class Best(str):
    """The text of a figure that is set in bold."""


def validation_accuracy(runs: Sequence[FinishedRun]) -> Cell | None:
    """The mean over each seed's runs, for the seeds that have all of them."""
    by_seed = defaultdict(list)
    for run in runs:
        if (accuracy := run.results["selection"]["val_accuracy"]) is not None:
            by_seed[run.config["seed"]].append(accuracy)
    most = max(map(len, by_seed.values()), default=0)
    return Cell(tuple(statistics.fmean(each) for each in by_seed.values() if len(each) == most)) if most else None


@dataclass(frozen=True)
class Line:
    """A `quoted` line has published figures alone.

    `pretrained` names the weights from outside data that its runs started from. `differences` are from the line
    called `baseline`, and `best` has the cells that are the best of their column or tie with it.
    """

    labels: tuple[str, ...]
    cells: Mapping[Key, Cell]
    quoted: bool = False
    pretrained: str = ""
    validation: Cell | None = None
    baseline: str = ""
    differences: Mapping[Key, Difference] = field(default_factory=dict)
    best: Collection[Key] = ()

    @property
    def seeds(self) -> int:
        return max((len(cell.values) for cell in self.cells.values() if not cell.quoted), default=0)


@dataclass(frozen=True)
class Confusion:
    """Summed over seeds, with a row for each true class. If a run rejects, the last column is of its rejections."""

    line: str
    column: str
    classes: list[str]
    counts: list[list[int]]

    @classmethod
    def of(cls, line: str, column: str, runs: Sequence[FinishedRun], domain: str) -> "Confusion":
        matrices = [run.results["accuracy"][domain]["confusion"] for run in runs]
        counts = [[sum(cells) for cells in zip_longest(*rows, fillvalue=0)] for rows in zip(*matrices, strict=True)]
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
    """`row_names` are those by which a baseline can be chosen. With `last_five`, figures are means of epochs."""

    name: str
    title: str
    labels: list[str]
    columns: list[str]
    lines: list[Line]
    notes: list[str]
    runs: list[FinishedRun] = field(default_factory=list)
    confusions: list[Confusion] = field(default_factory=list)
    scorings: list[Scoring] = field(default_factory=list)
    row_names: list[str] = field(default_factory=list)
    last_five: bool = False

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
        validated = any(line.validation for line in self.lines)
        header = [*self.labels, *(["Seeds"] if self.runs else []), *(["Validation"] if validated else [])]
        header += ["Accuracy"] if stacked else []
        keys = [(column, measure) for column in self.columns for measure in measures]
        blocks = []
        for line in self.lines:
            labels = [*self.marked_labels(line), *(["quoted" if line.quoted else str(line.seeds)] if self.runs else [])]
            if validated:
                labels.append(line.validation.text(line.seeds) if line.validation else "")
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
            return (Best if (column, measure) in line.best else str)(cell.text(line.seeds))
        never = line.quoted or measure.startswith(PUBLISHED) or (column, "overall") in line.cells
        return "" if never else MISSING


def comparison_notes(lines: Sequence[Line]) -> Iterator[str]:
    """What the validation accuracy and the bold figures mean."""
    if any(line.validation for line in lines):
        yield _VALIDATION_NOTE
    elif any(line.seeds for line in lines):
        yield "These runs have no validation accuracy. To choose settings, hold objects out with data.val_fraction."
    if bold := [line for line in lines if line.best]:
        alone = any(line.seeds == 1 for line in lines if line in bold or line.differences)
        yield BOLD_NOTE + (" With one seed, that interval leaves out the spread between seeds." if alone else "")
