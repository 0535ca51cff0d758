"""Matplotlib figures of features and of clouds."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pointdg.data.units import radii_of
from pointdg.errors import printable
from pointdg.inference.mistakes import Mistake
from pointdg.inference.scores import UNKNOWN
from pointdg.report.clouds import AWAY, DEPTHS, RIGHT, UP
from pointdg.report.plots import colour, label, panels

_MARKERS = "o+^xsDv*"
_LARGEST_MATRIX = 24  # inches
_MISTAKES_ACROSS = 6


def confusion_matrices(matrices: Sequence[Mapping[str, tuple[Sequence[str], Any]]]) -> Figure:
    """A row of panels for each mapping from a title to classes and counts, shaded by the share of the true class."""
    most = max(len(classes) for row in matrices for classes, _ in row.values())
    digits = max(len(str(np.max(counts))) for row in matrices for _, counts in row.values())
    wanted = max(0.3 if most <= 25 else 0.2, 0.08 * digits + 0.04)
    cell = min(wanted, _LARGEST_MATRIX / most)
    figure, axes = panels(len(matrices), max(map(len, matrices)), 1.6 + cell * most, 1.6 + cell * most)
    size = 7 * cell / wanted
    for row, of_row in zip(matrices, axes, strict=True):
        for ax, (title, (classes, counts)) in zip(of_row, row.items(), strict=False):
            shares = 100 * np.asarray(counts) / np.sum(counts, 1, keepdims=True).clip(1)
            ax.imshow(shares, cmap="Blues", vmin=0, vmax=100)
            for y, x in np.argwhere(shares):
                shade = "white" if shares[y, x] > 55 else "black"
                ax.text(x, y, str(counts[y][x]), ha="center", va="center", color=shade, size=size, in_layout=False)
            answers = [*map(label, classes), UNKNOWN][: shares.shape[1]]
            ax.set_xticks(range(len(answers)), answers, rotation=45, ha="right", rotation_mode="anchor")
            ax.set_yticks(range(len(classes)), [*map(label, classes)])
            ax.tick_params(labelsize=size * 9 / 7)
            ax.set(title=label(title), xlabel="predicted class", ylabel="true class")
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
            ax.set(title=label(title), xticks=[], yticks=[])
            ax.spines[:].set(visible=True, color="0.8")
        for ax in of_row[len(row) :]:
            ax.set_visible(False)
    keys = sorted(handles)
    names = [label(", ".join(filter(None, key))) for key in keys]
    figure.legend([handles[key] for key in keys], names, loc="outside right center", markerscale=1.6)
    return figure


def cloud_grid(
    rows: Mapping[str, Sequence[np.ndarray | None]],
    columns: Sequence[str],
    values: Mapping[str, Sequence[np.ndarray]] | None = None,
    quantity: str = "",
    floor: bool = False,
    radius: float | None = None,
) -> Figure:
    """z-up clouds (N, 3), seen from a little above, all to one scale. They are shaded by depth, or by `values` (N).

    A panel holds this `radius`, and by default the widest cloud.
    """
    widest = radius or max(
        (float(radii_of(cloud)) for row in rows.values() for cloud in row if cloud is not None), default=1
    )
    rows = {name: [None if cloud is None else cloud / widest for cloud in row] for name, row in rows.items()}
    figure, axes = panels(len(rows), len(columns), 1.45, 1.5)
    figure.set_figwidth(figure.get_figwidth() + (1.2 if values else 0.3))
    every = np.concatenate([each for row in values.values() for each in row]) if values else np.array(DEPTHS)
    scale = mpl.cm.ScalarMappable(mpl.colors.Normalize(np.nanmin(every), np.nanmax(every)), "viridis")
    for (name, clouds), of_row in zip(rows.items(), axes, strict=True):
        for index, ax in enumerate(of_row):
            _blank(ax)
            if index < len(clouds) and (cloud := clouds[index]) is not None:
                if floor:
                    corners = np.array(
                        [[x, y, cloud[:, 2].min()] for x, y in ((-0.7, -0.7), (0.7, -0.7), (0.7, 0.7), (-0.7, 0.7))]
                    )
                    ax.fill(corners @ RIGHT, corners @ UP, color="0.88", zorder=0)
                _draw_cloud(ax, cloud, scale.to_rgba(values[name][index] if values else cloud @ AWAY))
        of_row[0].set_ylabel(label(name))
    for ax, title in zip(axes[0], columns, strict=True):
        ax.set_title(label(title), size=9)
    if values:
        figure.colorbar(scale, ax=axes, label=quantity, shrink=0.7)
    return figure


def mistake_grids(titled: Mapping[str, Sequence[Mistake]]) -> Figure:
    """A block of captioned clouds under each title."""
    across = min(_MISTAKES_ACROSS, max(3, *map(len, titled.values())))
    rows = [math.ceil(len(mistakes) / across) for mistakes in titled.values()]
    heights = [0.4 + 2.1 * count for count in rows]
    figure = Figure((1.8 * across, sum(heights)), layout="constrained")
    scale = mpl.cm.ScalarMappable(mpl.colors.Normalize(*DEPTHS), "viridis")
    blocks = figure.subfigures(len(titled), 1, squeeze=False, height_ratios=heights)
    for block, count, (title, mistakes) in zip(blocks.flat, rows, titled.items(), strict=True):
        block.suptitle(label(title), weight="bold")
        for index, each in enumerate(mistakes, 1):
            _blank(ax := block.add_subplot(count, across, index))
            _draw_cloud(ax, each.points, scale.to_rgba(each.points @ AWAY))
            verdict = f"{_ending(each.true_class, 26)}\ntaken for {_ending(each.predicted, 14)} ({each.confidence:.0%})"
            ax.set_title(verdict, size=8)
            ax.set_xlabel(_ending(each.name, 32), size=6.5, color="0.35", labelpad=0)
    return figure


def _ending(text: str, length: int) -> str:
    """The end of a path tells it from others."""
    text = printable(text)
    return text if len(text) <= length else f"…{text[1 - length :]}"


def _blank(ax: Axes) -> None:
    ax.set(xticks=[], yticks=[], xlim=(-1.15, 1.15), ylim=(-1.15, 1.15), aspect="equal")
    ax.spines[:].set_visible(False)


def _draw_cloud(ax: Axes, cloud: np.ndarray, shades: np.ndarray) -> None:
    shades[shades[:, 3] == 0] = (0.8, 0.8, 0.8, 1)
    order = np.argsort(-cloud @ AWAY)
    size = float(np.clip(2000 / len(cloud), 1, 8))
    ax.scatter(cloud[order] @ RIGHT, cloud[order] @ UP, c=shades[order], s=size, linewidths=0)
