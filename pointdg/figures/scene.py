"""A picture of a scene, with each object coloured, boxed and named."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from pointdg.inference.scene import SceneObject
from pointdg.inference.scores import UNKNOWN
from pointdg.report.plots import colour, label, panels

DRAWN = 60_000
_ACROSS = 3
_BRIGHT = (9, 0, 1, 2, 3, 4, 5, 6)


def scenes(titled: Mapping[str, tuple[np.ndarray, Sequence[SceneObject]]]) -> Figure:
    """A panel for each scene's points and objects."""
    figure, axes = panels(-(-len(titled) // _ACROSS), min(_ACROSS, len(titled)), 7, 5.5)
    for ax in axes.flat:
        ax.set_axis_off()
    for ax, (title, (points, objects)) in zip(axes.flat, titled.items(), strict=False):
        ax.set(title=label(title), aspect="equal")
        _draw(ax, points, objects)
    return figure


def _draw(ax: Axes, points: np.ndarray, objects: Sequence[SceneObject]) -> None:
    """As its camera saw it, if it is in a camera's frame, and else from above its broadest side."""
    from_camera = bool((np.abs(points[:, :2]).max(axis=1) < 2 * points[:, 2]).all())
    centre, axes = points.mean(axis=0), np.linalg.eigh(np.cov(points.T))[1]
    up = axes[:, 0] * (1 if sum((each.points.mean(axis=0) - centre) @ axes[:, 0] for each in objects) >= 0 else -1)

    def seen(some: np.ndarray) -> np.ndarray:
        """(3, n): across, upward and nearness, the nearest last."""
        if from_camera:
            view = np.stack([some[:, 0] / some[:, 2], -some[:, 1] / some[:, 2], -some[:, 2]])
        else:
            view = np.stack([axes[:, 2], np.cross(up, axes[:, 2]), up]) @ (some - centre).T
        return view[:, view[2].argsort()]

    x, y, nearness = seen(points)
    low, high = np.percentile(nearness, [2, 100])
    ax.scatter(x, y, 9, nearness, cmap="gray", vmin=low - (high - low), vmax=high + (high - low) / 5, linewidths=0)
    for number, each in enumerate(objects, 1):
        name = each.prediction.label
        shade = "0.2" if name is None else colour(_BRIGHT[number % len(_BRIGHT)], 10)
        x, y, _ = seen(each.points[:: len(each.points) // (DRAWN // 10) + 1])
        ax.scatter(x, y, 4, color=shade, alpha=0.5, linewidths=0)
        ax.add_patch(Rectangle((x.min(), y.min()), x.max() - x.min(), y.max() - y.min(), fill=False, color=shade))
        tag = {"facecolor": shade, "linewidth": 0, "pad": 1}
        ax.text(x.min(), y.max(), label(f"{number} {name or UNKNOWN}"), size=7, color="white", va="bottom", bbox=tag)
