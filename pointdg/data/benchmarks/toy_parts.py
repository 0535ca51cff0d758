"""Generated machine parts, one mesh each, and ray-cast depth scans of them."""

import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from PIL import Image

from pointdg.data.benchmark import require_count
from pointdg.data.benchmarks import ray_casting as rays
from pointdg.data.benchmarks.folder import Folder
from pointdg.data.benchmarks.machine_parts import parts, strangers
from pointdg.errors import UserError

# Raise it whenever the parts or their scans change.
VERSION = 1
_STRAY_SHARE, _WALL_CHANCE = 0.01, 0.3
_DEPTH_UNITS_PER_MM = 10


class ToyParts(Folder):
    """The folder of `write_parts`, kept in the cache.

    Args:
        count: How many parts there are.
        scans: The scans of each object in each domain.
        **settings: Those of `Benchmark`.
    """

    def __init__(self, *, count: int = 15, scans: int = 20, **settings: Any) -> None:
        super().__init__(**settings)
        require_count("benchmark.count", count, least=2)
        require_count("benchmark.scans", scans, least=1)
        if settings.get("root"):
            raise UserError("data.root would do nothing: benchmark=toy_parts makes its own files. Remove it.")
        self.root = self.cache_dir / f"toy-parts-{VERSION}-{count}-{scans}"
        self.root.mkdir(parents=True, exist_ok=True)
        with FileLock(self.root / ".writing"):
            if not (self.root / ".written").exists():
                _write_domains(self.root, count, scans)
                (self.root / ".written").touch()

    @property
    def default_source(self) -> str:
        return "cad"


def write_parts(root: str | Path, count: int = 15, scans: int = 20) -> None:
    """Write a new folder for `benchmark=folder`, in millimetres.

    `cad` has a mesh of each part. `scans` has them cut out, in any orientation, and `strays` the same with 1% of
    stray points. In `crops` they lie on a table, some by a wall. `unknown` has other objects, cut out and cropped.

    Example:
        write_parts("parts")
    """
    Path(root).mkdir(parents=True)
    _write_domains(Path(root), count, scans)


def write_scene(path: str | Path, names: list[str], seed: int = 0) -> np.ndarray:
    """Write a 16-bit depth image of up to twelve parts or strangers in a bin, with its camera beside it as JSON.

    Returns:
        For each pixel, the place in `names` of what it shows, or -1.

    Example:
        write_scene("bin.png", ["bolt_m10", "gear", "ball"])
    """
    random, meshes = np.random.default_rng(seed), parts() | strangers()
    places = random.permutation([[x, y, 0] for x in (-180, -60, 60, 180) for y in (-120, 0, 120)])
    objects = [
        rays.resting(meshes[name].triangles, random) + at for name, at in zip(names, places[: len(names)], strict=True)
    ]
    floor = rays.sheet((-260, -200, 0), (520, 0, 0), (0, 400, 0))
    walls = [rays.sheet((x, -200, 0), (0, 400, 0), (0, 0, 90)) for x in (-260, 260)]
    walls.append(rays.sheet((-260, 200, 0), (520, 0, 0), (0, 0, 90)))
    depths, shown = rays.cast(rays.seen_from_above([*objects, floor, *walls], random, 620), random)
    Image.fromarray((depths * _DEPTH_UNITS_PER_MM).round().astype(np.uint16)).save(path)
    camera = {"fx": rays.FOCAL, "fy": rays.FOCAL, "cx": rays.CENTRE[0], "cy": rays.CENTRE[1]}
    Path(path).with_suffix(".json").write_text(json.dumps(camera | {"units_per_metre": 1000 * _DEPTH_UNITS_PER_MM}))
    return np.where(shown < len(names), shown, -1)


def _write_domains(root: Path, count: int, scans: int) -> None:
    known = parts(count)
    (root / "cad").mkdir(exist_ok=True)
    for name, mesh in known.items():
        mesh.export(root / "cad" / f"{name}.stl")
    makers = {"scans": [_cut_out], "strays": [_with_strays], "crops": [_crop], "unknown": [_cut_out, _crop]}
    for domain, kinds in makers.items():
        for name, mesh in (strangers() if domain == "unknown" else known).items():
            random, folder = np.random.default_rng(zlib.crc32(f"{domain}/{name}".encode())), root / domain / name
            folder.mkdir(parents=True, exist_ok=True)
            for number in range(scans):
                np.save(folder / f"{number}.npy", kinds[number % len(kinds)](mesh.triangles, random).astype(np.float32))


def _cut_out(triangles: np.ndarray, random: np.random.Generator) -> np.ndarray:
    depths, shown = rays.cast([rays.tumbled(triangles, random)], random)
    return rays.points_of(depths, shown == 0)


def _with_strays(triangles: np.ndarray, random: np.random.Generator) -> np.ndarray:
    points = _cut_out(triangles, random)
    offsets = random.uniform(-1, 1, (round(_STRAY_SHARE * len(points)) + 1, 3)) * np.ptp(points, axis=0).max()
    return np.concatenate([points, points.mean(axis=0) + offsets])


def _crop(triangles: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Everything in the object's box in the image, widened by a tenth to a half of its size on each side."""
    lying = rays.resting(triangles, random)
    reach = 2.5 * np.abs(lying).max()
    scene = [lying, rays.sheet((-reach, -reach, 0), (2 * reach, 0, 0), (0, 2 * reach, 0))]
    if random.random() < _WALL_CHANCE:
        scene.append(
            rays.sheet((-reach, lying[..., 1].max() + random.uniform(0, 10), 0), (2 * reach, 0, 0), (0, 0, 100))
        )
    depths, shown = rays.cast(rays.seen_from_above(scene, random, max(random.uniform(400, 700), 2 * reach)), random)
    pixels = np.argwhere(shown == 0)
    margins = random.uniform(0.1, 0.5, (2, 2)) * np.ptp(pixels, axis=0).max()
    (top, left), (bottom, right) = (pixels.min(axis=0) - margins[0]).clip(0), pixels.max(axis=0) + margins[1]
    inside = np.zeros(shown.shape, bool)
    inside[int(top) : int(bottom) + 1, int(left) : int(right) + 1] = True
    return rays.points_of(depths, inside)
