"""Matplotlib figures of features and of clouds."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from pointdg.report.plots import colour, label, panels

_MARKERS = "o+^xsDv*"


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
            ax.set_xticks(range(len(classes)), [*map(label, classes)], rotation=45, ha="right")
            ax.set_yticks(range(len(classes)), [*map(label, classes)])
            ax.set(title=label(title), xlabel="predicted, % of the class", ylabel="true class")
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
                if floor:
                    corners = np.array(
                        [[x, y, cloud[:, 2].min()] for x, y in ((-0.7, -0.7), (0.7, -0.7), (0.7, 0.7), (-0.7, 0.7))]
                    )
                    ax.fill(corners @ right, corners @ np.cross(right, away), color="0.88", zorder=0)
                depth = cloud @ away
                shades = scale.to_rgba(values[name][index] if values else depth)
                shades[shades[:, 3] == 0] = (0.8, 0.8, 0.8, 1)
                order = np.argsort(-depth)
                x, y = cloud[order] @ right, cloud[order] @ np.cross(right, away)
                ax.scatter(x, y, c=shades[order], s=float(np.clip(2000 / len(cloud), 1, 8)), linewidths=0)
        of_row[0].set_ylabel(label(name))
    for ax, title in zip(axes[0], columns, strict=True):
        ax.set_title(label(title), size=9)
    if values:
        figure.colorbar(scale, ax=axes, label=quantity, shrink=0.7)
    return figure
