"""Training curves, from each run's metrics.csv. They show the source alone."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import batched

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pointdg.errors import UserError
from pointdg.report.plots import colour, label, panels
from pointdg.report.table import Scoring
from pointdg.runs import read_metrics

History = list[dict[str, float]]

_QUANTITIES = {"loss": "Training loss", "val_accuracy": "Source validation accuracy, %"}
_MOST_ROWS = 10


def training_curves(scorings: Sequence[Scoring]) -> Iterator[tuple[str, Figure]]:
    """Titled figures for each source, with a colour for each row of the table and a curve for each of its runs."""
    histories: dict[tuple[str, ...], dict[str, list[History]]] = defaultdict(lambda: defaultdict(list))
    for line, run in dict.fromkeys((each.line, run) for each in scorings for run in each.runs):
        with suppress(UserError):
            history = read_metrics(run.folder)
            histories[run.sources][line].append(history)
    for sources, rows in histories.items():
        title = f"Trained on {' and '.join(sources)}"
        for some in batched(rows.items(), _MOST_ROWS):
            if figure := _figure(dict(some), title):
                yield title, figure


def _figure(rows: Mapping[str, Sequence[History]], title: str) -> Figure | None:
    logged = {name for runs in rows.values() for history in runs for epoch in history for name in epoch}
    if "epoch" not in logged or not (shown := [name for name in _QUANTITIES if name in logged]):
        return None
    figure, axes = panels(1, len(shown), 4.6, 3 + 0.1 * len(rows))
    handles = {}
    for ax, name in zip(axes.flat, shown, strict=True):
        for index, (line, runs) in enumerate(rows.items()):
            for history in runs:
                if points := [(epoch["epoch"], epoch[name]) for epoch in history if name in epoch]:
                    look = ".-" if len(points) <= 20 else "-"
                    x, y = zip(*points, strict=True)
                    (handles[label(line)],) = ax.plot(x, y, look, color=colour(index, len(rows)), linewidth=1)
        ax.set(title=_QUANTITIES[name], xlabel="epoch")
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        ax.grid(alpha=0.3)
    figure.suptitle(label(title))
    figure.legend(handles.values(), handles, loc="outside lower center", ncols=2)
    return figure
