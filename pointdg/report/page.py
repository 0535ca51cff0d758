"""The report as one HTML page. It has no scripts and fetches nothing: its pictures are inside it."""

import base64
import html
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pointdg.errors import UserError, printable
from pointdg.inference.mistakes import KEPT, Mistake, read_mistakes
from pointdg.inference.scores import UNKNOWN
from pointdg.report import plots
from pointdg.report.clouds import THUMBNAIL_SIZE, thumbnail
from pointdg.report.curves import training_curves
from pointdg.report.differences import difference_table
from pointdg.report.finished import by_data
from pointdg.report.table import (
    ORACLE,
    PUBLISHED,
    PUBLISHED_ORACLE,
    Best,
    Cell,
    Confusion,
    Line,
    Scoring,
    Table,
    pretrained_weights,
    pretraining_notes,
)
from pointdg.report.titles import picture_title
from pointdg.runs import MISTAKES

_MOST_CLASSES = 50
# A page of many runs shows fewer mistakes of each, to stay a few megabytes.
_MISTAKES_ON_A_PAGE = 1000
_FEWEST_MISTAKES = 3
_CONFIDENCE_DIGITS = {"Accuracy, %": 1, "Mean confidence, %": 1, "Calibration error": 3, "Temperature": 2}
_CONFIDENCE_NOTE = (
    "The calibration error is the mean gap between confidence and accuracy, over 15 bins of confidence, as a fraction. "
    "An uncalibrated run has the temperature 1."
)
_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>pointdg report</title>
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1b1f24; background: #fff; margin: 2rem auto; padding: 0 1rem;
  max-width: 88rem }
h2 { font-size: 1.2rem; margin-top: 2.8rem }
h3 { font-size: 1rem; margin: 1.6rem 0 .5rem }
a { color: #1558b0 }
img { display: block; max-width: 100%; margin: 1rem 0 }
.scroll { overflow-x: auto }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums }
.results { border-block: 2px solid }
.results th, .results td { padding: .2rem .6rem; text-align: right }
.results td { white-space: nowrap }
.results .text { text-align: left }
.results td:has(.long) { white-space: normal; min-width: 22rem }
.results .group { text-align: center; border-bottom: 1px solid #dde1e6 }
.results thead { border-bottom: 1px solid; vertical-align: bottom }
.results tbody + tbody { border-top: 1px solid #dde1e6 }
.results tbody:hover { background: #f3f6fa }
.aside, .notes, nav small { color: #59636e }
.notes { font-size: 13px; padding-left: 1.1rem; overflow-wrap: anywhere }
summary { cursor: pointer }
details details { margin-left: 1.2rem }
.matrices { display: flex; flex-wrap: wrap; gap: 1.5rem; margin: .6rem 0; overflow-x: auto }
.matrix { font-size: 11px }
.matrix td { min-width: 24px; height: 22px; text-align: center; border: 1px solid #eef1f4 }
.matrix th { font-weight: normal; text-align: right; padding: 2px 4px }
.matrix thead th { writing-mode: vertical-rl; transform: rotate(180deg); text-align: left }
.mistakes { display: flex; flex-wrap: wrap; gap: .8rem; font-size: 12px }
.mistakes figure { margin: 0; width: 144px; overflow-wrap: anywhere }
.mistakes img { margin: 0 }
</style>
<h1>pointdg report</h1>"""


def page(tables: Sequence[Table], pictures: Mapping[str, Path]) -> str:
    """`pictures` are PNG files to show at the end, by their place in the report's folder."""
    parts = [_HEAD, "<nav><ul>"]
    for number, table in enumerate(tables):
        about = f"{table.runs[0].data_name}, {len(table.runs)} runs" if table.runs and table.name != "runs" else ""
        parts.append(f'<li><a href="#t{number}">{_text(table.title)}</a> <small>{_text(about)}</small>')
    parts.append('<li><a href="#figures">Figures</a></ul></nav>')
    scorings = sum(len(table.scorings) for table in tables)
    mistakes_each = min(KEPT, max(_FEWEST_MISTAKES, _MISTAKES_ON_A_PAGE // max(1, scorings)))
    with plots.style():
        for number, table in enumerate(tables):
            parts += [f'<h2 id="t{number}">{_text(table.title)}</h2>', *_table(table)]
            if differences := difference_table(table):
                parts += [f"<h3>{_text(differences.title.removeprefix(f'{table.title}. '))}</h3>", *_table(differences)]
            if table.name != "runs" and (chart := plots.table_chart(table)):
                parts.append(_image(plots.encoded(chart), f"Chart of {table.title}"))
            parts += _curves(table.scorings)
            parts += _confidence(table.scorings)
            parts += _confusions(table.confusions)
            parts += _mistakes(table.scorings, mistakes_each)
        parts += ['<h2 id="figures">Figures</h2>', *_class_shares(tables)]
    for place, path in pictures.items():
        title = picture_title(path)
        parts += [f'<h3>{_text(title)}</h3><div class="aside">{_text(place)}</div>', _image(path.read_bytes(), title)]
    return "\n".join([*parts, "</html>\n"])


def _text(words: str) -> str:
    return html.escape(printable(words))


def _image(png: bytes, description: str, width: int = 0) -> str:
    width = width or int.from_bytes(png[16:20]) * 2 // 3
    return (
        f'<img width="{width}" alt="{_text(description)}" src="data:image/png;base64,{base64.b64encode(png).decode()}">'
    )


def _table(table: Table) -> Iterator[str]:
    grid = table.grid()

    def wrapped(cell: str) -> str:
        if isinstance(cell, Best):
            return f"<strong>{_text(cell)}</strong>"
        return f'<span class="long">{_text(cell)}</span>' if len(cell) > 50 else _text(cell)

    def row(cells: Sequence[str], tag: str) -> str:
        aside = tag == "td" and cells[grid.text_columns - 1] in (ORACLE, PUBLISHED, PUBLISHED_ORACLE)
        kinds = [' class="text"'] * grid.text_columns + [""] * len(cells)
        inner = "".join(f"<{tag}{kind}>{wrapped(cell)}" for kind, cell in zip(kinds, cells, strict=False))
        return ('<tr class="aside">' if aside else "<tr>") + inner

    yield '<div class="scroll"><table class="results"><thead>'
    if grid.groups:
        spans = (f'<th class="group" colspan="{grid.span}">{_text(group)}' for group in grid.groups)
        yield f'<tr><td colspan="{grid.text_columns}">' + "".join(spans)
    yield row(grid.header, "th")
    yield from ("<tbody>" + "".join(row(cells, "td") for cells in block) for block in grid.blocks)
    yield '</table></div><ul class="notes">' + "".join(f"<li>{_text(note)}" for note in table.notes) + "</ul>"


def _curves(scorings: Sequence[Scoring]) -> Iterator[str]:
    images = [_image(plots.encoded(figure), f"Training curves. {title}") for title, figure in training_curves(scorings)]
    if images:
        yield "<details><summary>Training curves, one for each run. Each method has a loss of its own</summary>"
        yield from (*images, "</details>")


def _confidence(scorings: Sequence[Scoring]) -> Iterator[str]:
    """Runs of formats 1 and 2 have no figures for it."""
    lines = []
    for each in scorings:
        measured = [
            (scores["overall"], 100 * confidence, error, run.results["calibration"]["temperature"])
            for run, scores in zip(each.runs, each.scores, strict=True)
            if (confidence := scores["mean_confidence"]) is not None
            and (error := scores["calibration_error"]) is not None
        ]
        if measured:
            columns = zip(_CONFIDENCE_DIGITS.items(), zip(*measured, strict=True), strict=True)
            cells = {(title, "overall"): Cell(values, digits=digits) for (title, digits), values in columns}
            lines.append(Line((each.line, each.column), cells, pretrained=pretrained_weights(each.runs)))
    if lines:
        runs = [run for each in scorings for run in each.runs]
        notes = [_CONFIDENCE_NOTE, *pretraining_notes(runs)]
        yield "<details><summary>Confidence and calibration error of the chosen checkpoints</summary>"
        yield from _table(Table("confidence", "", ["Row", "Domain"], [*_CONFIDENCE_DIGITS], lines, notes, runs))
        yield "</details>"


def _confusions(confusions: Sequence[Confusion]) -> Iterator[str]:
    by_line = defaultdict(list)
    for confusion in confusions:
        if len(confusion.classes) <= _MOST_CLASSES:
            by_line[confusion.line].append(confusion)
    if by_line:
        yield "<details><summary>Confusion matrices: objects of each true class (rows), summed over seeds</summary>"
        for line, matrices in by_line.items():
            yield f'<details><summary>{_text(line)}</summary><div class="matrices">'
            yield "".join(map(_matrix, matrices)) + "</div></details>"
        yield "</details>"


def _matrix(confusion: Confusion) -> str:
    def cell(count: int, total: int) -> str:
        share = count / max(1, total)
        white = ";color:#fff" if share > 0.6 else ""
        return f'<td style="background:rgb(21 88 176/{share:.2f}){white}">{count}' if count else "<td>"

    head = "".join(f"<th>{_text(name)}" for name in [*confusion.classes, UNKNOWN][: len(confusion.counts[0])])
    rows = "".join(
        f"<tr><th>{_text(name)}" + "".join(cell(count, sum(counts)) for count in counts)
        for name, counts in zip(confusion.classes, confusion.counts, strict=True)
    )
    return (
        f'<table class="matrix"><caption>{_text(confusion.column)}</caption><thead><tr><th>{head}<tbody>{rows}</table>'
    )


def _mistakes(scorings: Sequence[Scoring], most: int) -> Iterator[str]:
    by_line = defaultdict(list)
    for each in scorings:
        run = min(each.runs, key=lambda run: run.config["seed"])
        try:
            mistakes = read_mistakes(run.folder / MISTAKES, each.domain)[:most]
        except UserError as error:
            by_line[each.line].append(f"<p>{_text(str(error))}</p>")
            continue
        if mistakes:
            scores = run.results["accuracy"][each.domain]
            wrong = scores["count"] - sum(row[index] for index, row in enumerate(scores["confusion"]))
            title = f"{each.column}, seed {run.config['seed']}: {len(mistakes)} of the {wrong} wrong"
            by_line[each.line].append(
                f'<h4>{_text(title)}</h4><div class="mistakes">{"".join(map(_mistake, mistakes))}</div>'
            )
    if by_line:
        yield "<details><summary>Wrongly classified objects, the most confident first</summary>"
        for line, sections in by_line.items():
            yield f"<details><summary>{_text(line)}</summary>{''.join(sections)}</details>"
        yield "</details>"


def _mistake(mistake: Mistake) -> str:
    verdict = f"{mistake.true_class}, taken for {mistake.predicted} ({mistake.confidence:.0%})"
    caption = f'{_text(verdict)}<br><span class="aside">{_text(mistake.name)}</span>'
    picture = _image(thumbnail(mistake.points), mistake.name, THUMBNAIL_SIZE)
    return f"<figure>{picture}<figcaption>{caption}</figcaption></figure>"


def _class_shares(tables: Sequence[Table]) -> Iterator[str]:
    """One figure for each distinct set of scored objects."""
    drawn = []
    for run, *_ in by_data([*dict.fromkeys(run for table in tables for run in table.runs)]):
        counts = {
            domain: dict(zip(run.results["classes"], map(sum, scores["confusion"]), strict=True))
            for domain, scores in run.results["accuracy"].items()
        }
        if counts and counts not in drawn:
            drawn.append(counts)
            title = f"Classes of the scored objects: {run.data_name}"
            yield _image(plots.encoded(plots.class_shares(counts, title)), title)
