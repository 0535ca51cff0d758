"""Matplotlib figures of arrays. They need no display, and leave the user's Matplotlib settings alone."""

import io
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from pointdg.errors import printable
from pointdg.report.table import PUBLISHED, Table

_STYLE: Any = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "savefig.dpi": 150,
}


@contextmanager
def style() -> Iterator[None]:
    """Draw and save within this."""
    with mpl.rc_context(_STYLE):
        yield


def label(text: str) -> str:
    return printable(text, keep="\n")


def encoded(figure: Figure, file_format: str = "png") -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=file_format, bbox_inches="tight")
    return buffer.getvalue()


def panels(rows: int, columns: int, width: float, height: float, **shared: Any) -> tuple[Figure, Any]:
    """A figure and its (rows, columns) axes, each of this size in inches."""
    figure = Figure((width * columns, height * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **shared)


def colour(index: int, count: int) -> Any:
    if count <= 20:
        return mpl.colormaps["tab10" if count <= 10 else "tab20"](index)
    return mpl.colormaps["turbo"](index / (count - 1))


def bars(titled: Mapping[str, Mapping[str, Sequence[float]]], groups: Sequence[str], quantity: str) -> Figure:
    """A panel for each title, in which each group has a bar of every series. A bar of NaN is marked as missing."""
    names = [*next(iter(titled.values()))]
    figure, axes = panels(
        len(titled), 1, min(30, max(6.5, 1.5 + 0.2 * len(groups) * (len(names) + 1))), 3.2, sharey=True
    )
    width = 0.8 / len(names)
    slanted: Any = {"rotation": 35, "ha": "right"} if len(groups) > 4 else {}
    for ax, (title, series) in zip(axes.flat, titled.items(), strict=True):
        for index, values in enumerate(series.values()):
            places = np.arange(len(groups)) - 0.4 + (index + 0.5) * width
            ax.bar(places, np.nan_to_num(values), width, color=colour(index, len(names)))
            for place in places[np.isnan(values)]:
                ax.text(place, 0, "too few", rotation=90, ha="center", va="bottom", color="0.4", size=7)
        ax.set_xticks(range(len(groups)), [*map(label, groups)], **slanted)
        ax.set(ylabel=quantity, title=label(title))
        ax.grid(axis="y", alpha=0.3)
    figure.legend(ax.containers, [*map(label, names)], loc="outside lower center", ncols=min(3, len(names)))
    return figure


def class_shares(counts: Mapping[str, Mapping[str, int]], title: str = "") -> Figure:
    """`counts` is by domain and class."""
    classes = sorted({name for of_domain in counts.values() for name in of_domain})
    series = {
        f"{domain} ({sum(each.values())} objects)": [100 * each.get(name, 0) / sum(each.values()) for name in classes]
        for domain, each in counts.items()
    }
    return bars({title: series}, classes, "% of the domain's objects")


def table_chart(table: Table) -> Figure | None:
    """A panel for each of the table's columns of accuracies, with a dot and its standard error for each line."""
    columns = [c for c in table.columns if any((c, "class mean") in line.cells for line in table.lines)]
    if not columns:
        return None
    across = len(columns) if len(columns) <= 4 else 3 if len(columns) % 3 == 0 else 4
    figure, axes = panels(math.ceil(len(columns) / across), across, 2.6, 1.1 + 0.26 * len(table.lines), sharey=True)
    names = [
        label(", ".join(text for text in table.marked_labels(line) if text not in ("", "generalization")))[:70]
        for line in table.lines
    ]
    figure.set_figwidth(figure.get_figwidth() + 1 + 0.065 * max(map(len, names)))
    looks = {"overall": ("o", "C0", -0.15), "class mean": ("s", "C1", 0.15), PUBLISHED: ("x", "0.3", 0)}
    handles = {}
    for ax, column in zip(axes.flat, columns, strict=False):
        for measure, (marker, shade, offset) in looks.items():
            cells = [(y, cell) for y, line in enumerate(table.lines) if (cell := line.cells.get((column, measure)))]
            if cells:
                x, y, error = zip(*((cell.mean, y + offset, cell.error or 0) for y, cell in cells), strict=True)
                handles[measure] = ax.errorbar(x, y, xerr=error, fmt=marker, color=shade, markersize=4)
        ax.set(title=label(column), xlabel="accuracy, %", ylim=(len(names) - 0.5, -0.5))
        ax.set_yticks(range(len(names)), names)
        ax.grid(alpha=0.3)
    for ax in axes.flat[len(columns) :]:
        ax.set_visible(False)
    figure.legend(handles.values(), handles, loc="outside lower center", ncols=3)
    return figure
