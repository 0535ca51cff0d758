"""The table that follows each table of results: every row's difference from its baseline."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from pointdg.report.table import ONE_SEED, Line, Table


def difference_table(table: Table) -> Table | None:
    compared = [line for line in table.lines if line.differences]
    if not compared:
        return None
    baselines = [*dict.fromkeys(line.baseline for line in compared)]
    several = len(baselines) > 1
    lines = [
        Line((*line.labels, *([line.baseline] if several else [])), line.differences, pretrained=line.pretrained)
        for line in compared
    ]
    return replace(
        table,
        name=f"{table.name}-differences",
        title=f"{table.title}. Differences from {'the baselines' if several else baselines[0]}",
        labels=[*table.labels, *(["Baseline"] if several else [])],
        columns=[name for name in table.columns if any(name == key[0] for line in lines for key in line.cells)],
        lines=lines,
        notes=[*_notes(table)],
    )


def with_differences(tables: Iterable[Table]) -> list[Table]:
    return [each for table in tables for each in (table, difference_table(table)) if each]


def _notes(table: Table) -> Iterator[str]:
    differences = [each for line in table.lines for each in line.differences.values()]
    yield (
        "In points, over the seeds that both rows have, with a paired 95% interval over the scored objects "
        "(bootstrap) and the seeds (Student's t). Where it holds 0, these runs can't tell the rows apart."
    )
    if any(each.interval and len(each.values) == 1 for each in differences):
        yield f"{ONE_SEED} One seed: the interval covers the objects alone, and another seed may fall outside it."
    if not all(each.interval for each in differences):
        yield "There is no interval where a run lacks its predictions.csv, or the rows were scored on other objects."
    if table.last_five:
        yield "Only the last epoch has predictions, so its spread over objects stands in for that of the last five."
