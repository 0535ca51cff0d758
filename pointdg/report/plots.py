"""Matplotlib figures of arrays. They need no display, and leave the user's Matplotlib settings alone."""

import io
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from pointdg.report.formats import printable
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
_MARKERS = "o+^xsDv*"


@contextmanager
def style() -> Iterator[None]:
    """Draw and save within this."""
    with mpl.rc_context(_STYLE):
        yield


def _label(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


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
        ax.set_xticks(range(len(groups)), [*map(_label, groups)], **slanted)
        ax.set(ylabel=quantity, title=_label(title))
        ax.grid(axis="y", alpha=0.3)
    figure.legend(ax.containers, [*map(_label, names)], loc="outside lower center", ncols=min(3, len(names)))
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
        _label(", ".join(text for text in line.labels if text not in ("", "generalization")))[:70]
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
        ax.set(title=_label(column), xlabel="accuracy, %", ylim=(len(names) - 0.5, -0.5))
        ax.set_yticks(range(len(names)), names)
        ax.grid(alpha=0.3)
    for ax in axes.flat[len(columns) :]:
        ax.set_visible(False)
    figure.legend(handles.values(), handles, loc="outside lower center", ncols=3)
    return figure


def confusion_matrices(matrices: Sequence[Mapping[str, tuple[Sequence[str], Any]]]) -> Figure:
    """A row of panels for each mapping from a title to classes and counts. Each true class sums to 100."""
    most = max(len(classes) for row in matrices for classes, _ in row.values())
    side = min(12, 1.6 + 0.3 * most)
    figure, axes = panels(len(matrices), max(map(len, matrices)), side, side)
    for row, of_row in zip(matrices, axes, strict=True):
        for ax, (title, (classes, counts)) in zip(of_row, row.items(), strict=False):
            shares = 100 * np.asarray(counts) / np.sum(counts, 1, keepdims=True).clip(1)
            ax.imshow(shares, cmap="Blues", vmin=0, vmax=100)
            for y, x in np.argwhere(shares >= 0.5) if len(classes) <= 25 else ():
                shade = "white" if shares[y, x] > 55 else "black"
                ax.text(x, y, f"{shares[y, x]:.0f}", ha="center", va="center", color=shade, size=7)
            ax.set_xticks(range(len(classes)), [*map(_label, classes)], rotation=45, ha="right")
            ax.set_yticks(range(len(classes)), [*map(_label, classes)])
            ax.set(title=_label(title), xlabel="predicted, % of the class", ylabel="true class")
        for ax in of_row[len(row) :]:
            ax.set_visible(False)
    return figure


def scatters(rows: Sequence[Mapping[str, tuple[np.ndarray, Sequence[str], Sequence[str]]]]) -> Figure:
    """A row of panels for each mapping from a title to points (n, 2), a name to colour each by, and one to mark by."""
    coloured, marked = (sorted({n for row in rows for panel in row.values() for n in panel[i]}) for i in (1, 2))  # type: ignore[literal-required]
    figure, axes = panels(len(rows), max(map(len, rows)), 4, 4)
    figure.set_figwidth(figure.get_figwidth() + 1.6)
    handles = {}
    for row, of_row in zip(rows, axes, strict=True):
        for ax, (title, (points, hues, marks)) in zip(of_row, row.items(), strict=False):
            for hue, mark in sorted(set(zip(hues, marks, strict=True))):
                chosen = (np.asarray(hues) == hue) & (np.asarray(marks) == mark)
                handles[hue, mark] = ax.scatter(
                    *points[chosen].T,
                    s=float(np.clip(9000 / len(points), 6, 24)),
                    color=colour(coloured.index(hue), len(coloured)),
                    marker=_MARKERS[marked.index(mark) % len(_MARKERS)],
                    linewidths=0.7 if mark != marked[0] else 0,
                    alpha=0.75,
                )
            ax.set(title=_label(title), xticks=[], yticks=[])
            ax.spines[:].set(visible=True, color="0.8")
        for ax in of_row[len(row) :]:
            ax.set_visible(False)
    keys = sorted(handles)
    names = [_label(", ".join(filter(None, key))) for key in keys]
    figure.legend([handles[key] for key in keys], names, loc="outside right center", markerscale=1.6)
    return figure


def cloud_grid(
    rows: Mapping[str, Sequence[np.ndarray | None]],
    columns: Sequence[str],
    values: Mapping[str, Sequence[np.ndarray]] | None = None,
    quantity: str = "",
) -> Figure:
    """z-up clouds (N, 3), seen from a little above. They are shaded by depth, or by `values` (N) if given."""
    figure, axes = panels(len(rows), len(columns), 1.45, 1.5)
    figure.set_figwidth(figure.get_figwidth() + (1.2 if values else 0.3))
    turn, tilt = math.radians(35), math.radians(22)
    right = np.array([math.cos(turn), math.sin(turn), 0])
    away = np.array([-math.sin(turn) * math.cos(tilt), math.cos(turn) * math.cos(tilt), -math.sin(tilt)])
    every = np.concatenate([each for row in values.values() for each in row]) if values else np.array([-1.0, 1.6])
    scale = mpl.cm.ScalarMappable(mpl.colors.Normalize(np.nanmin(every), np.nanmax(every)), "viridis")
    for (name, clouds), of_row in zip(rows.items(), axes, strict=True):
        for index, ax in enumerate(of_row):
            ax.set(xticks=[], yticks=[], xlim=(-1.15, 1.15), ylim=(-1.15, 1.15), aspect="equal")
            ax.spines[:].set_visible(False)
            if index < len(clouds) and (cloud := clouds[index]) is not None:
                depth = cloud @ away
                shades = scale.to_rgba(values[name][index] if values else depth)
                shades[shades[:, 3] == 0] = (0.8, 0.8, 0.8, 1)
                order = np.argsort(-depth)
                x, y = cloud[order] @ right, cloud[order] @ np.cross(right, away)
                ax.scatter(x, y, c=shades[order], s=float(np.clip(2000 / len(cloud), 1, 8)), linewidths=0)
        of_row[0].set_ylabel(_label(name))
    for ax, title in zip(axes[0], columns, strict=True):
        ax.set_title(_label(title), size=9)
    if values:
        figure.colorbar(scale, ax=axes, label=quantity, shrink=0.7)
    return figure
