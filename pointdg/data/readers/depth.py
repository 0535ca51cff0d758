"""16-bit depth images, with the camera in a JSON file and perhaps a mask beside them."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pointdg.data.readers.shape import Shape, check_count
from pointdg.errors import UserError

CAMERA_FILES = ("camera.json", "cameras.json", "intrinsics.json", "scene_camera.json")
Intrinsics = str | Path | Sequence[float] | Mapping[str, Any]
Mask = str | Path | np.ndarray
_FOLDERS_UP = 4
_DEPTH_ENDING = re.compile(r"[ ._-]?depth$", re.IGNORECASE)
_MASK_ENDING = re.compile(r"(^|[ ._-])(mask|labels?)$", re.IGNORECASE)
# Where a PNG file says that it is 16-bit grey.
_KIND, _GREY_16 = slice(24, 26), b"\x10\x00"


@dataclass(frozen=True)
class DepthCamera:
    """A pinhole camera, in pixels. `step` is the millimetres in one count of its images."""

    fx: float
    fy: float
    cx: float
    cy: float
    step: float = 1.0
    size: tuple[int, int] | None = None

    @classmethod
    def of(cls, given: Intrinsics, image: Path | None = None) -> "DepthCamera":
        """From fx, fy, cx and cy, from a matrix, from a JSON file, or from such a file's content."""
        try:
            fields: Any = json.loads(Path(given).read_bytes()) if isinstance(given, str | Path) else given
            camera = _camera(_entry_for(fields, image)) if isinstance(fields, Mapping) else _camera(_in_order(fields))
            if min(camera.fx, camera.fy, camera.step) > 0 and np.isfinite(astuple(camera)[:5]).all():
                return camera
        except OSError as error:
            raise UserError(f"its camera {given} cannot be opened ({error.strerror})") from error
        except json.JSONDecodeError as error:
            raise UserError(f"its camera {given} is not valid JSON ({error}). Correct it") from error
        except (ValueError, TypeError, KeyError):
            pass
        raise UserError(f"its camera {given} must give numbers for fx, fy, cx and cy, or a 3 × 3 matrix K")

    def points(self, depths: np.ndarray, mask: np.ndarray | None = None) -> np.ndarray:
        """(n, 3) in millimetres, with z ahead, of the pixels that have a depth."""
        height, width = depths.shape
        if self.size not in (None, (width, height)) or not (0 <= self.cx <= width and 0 <= self.cy <= height):
            raise UserError(f"its camera is for images of another size than {width} × {height}. Correct its intrinsics")
        if mask is not None and mask.shape != depths.shape:
            raise UserError(f"it has {width} × {height} pixels, and its mask {mask.shape[1]} × {mask.shape[0]}")
        measured = (depths > 0) & (depths != np.iinfo(np.uint16).max)
        kept = measured if mask is None else measured & (mask != 0)
        if not kept.any():
            raise UserError(f"no pixel {'' if mask is None else 'within its mask '}has a depth")
        ahead = depths * np.float32(self.step)
        right = ahead * ((np.arange(width) - self.cx) / self.fx).astype(np.float32)
        down = ahead * ((np.arange(height) - self.cy) / self.fy).astype(np.float32)[:, None]
        return np.stack([right[kept], down[kept], ahead[kept]]).T


def read(path: Path, intrinsics: Intrinsics | None = None, mask: Mask | None = None) -> Shape:
    from PIL import Image

    intrinsics = camera_beside(path) if intrinsics is None else intrinsics
    mask = mask_beside(path) if mask is None else mask
    with Image.open(path) as image:
        if image.mode != "I;16":
            raise UserError("it is a picture, and no 16-bit depth image. Save the camera's raw depths")
        if intrinsics is None:
            raise UserError(
                f"a depth image needs its camera. Put fx, fy, cx and cy in {path.stem}.json or camera.json beside it, "
                "or give --intrinsics"
            )
        check_count(image.width * image.height, "pixels")
        return Shape(DepthCamera.of(intrinsics, path).points(np.asarray(image), _mask(mask)), unit="mm")


def _mask(path: Mask | None) -> np.ndarray | None:
    from PIL import Image

    if not isinstance(path, str | Path):
        return None if path is None else np.asarray(path)
    if not Path(path).is_file():
        raise UserError(f"there is no mask {path}")
    with Image.open(path) as image:
        marks = np.atleast_3d(np.asarray(image)) != 0
        if image.mode not in ("RGBA", "LA"):
            return marks.any(axis=2)
        return marks[..., :-1].any(axis=2) if marks[..., -1].all() else marks[..., -1]


def is_depth_image(path: Path, camera_given: bool = False) -> bool:
    """Any other PNG file among scans is a picture of them."""
    if path.suffix.lower() != ".png" or _MASK_ENDING.search(path.stem) or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(_KIND.stop)[_KIND] == _GREY_16 and (camera_given or camera_beside(path) is not None)


def camera_beside(image: Path) -> Path | None:
    own = [image.with_name(f"{stem}.json") for stem in _stems(image)]
    shared = [folder / name for folder in image.absolute().parents[:_FOLDERS_UP] for name in CAMERA_FILES]
    return next(filter(Path.is_file, own + shared), None)


def mask_beside(image: Path) -> Path | None:
    names = (f"{stem}{mark}mask.png" for stem in _stems(image) for mark in ("_", "-", ".") + ("",) * (not stem))
    return next(filter(Path.is_file, map(image.with_name, names)), None)


def companions(image: Path) -> list[Path]:
    """The other files that decide an image's points."""
    return [*filter(None, (camera_beside(image), mask_beside(image)))]


def _stems(image: Path) -> list[str]:
    return [*dict.fromkeys([image.stem, _DEPTH_ENDING.sub("", image.stem)])]


def _in_order(numbers: Sequence[float]) -> dict[str, Any]:
    return {"k": numbers} if np.size(numbers) == 9 else dict(zip(("fx", "fy", "cx", "cy"), numbers, strict=True))


def _entry_for(fields: Mapping[str, Any], image: Path | None) -> Mapping[str, Any]:
    """One file may hold the cameras of many images, by their names or numbers."""
    stems = _stems(image) if image else []
    names = [*stems, *(str(int(stem)) for stem in stems if stem.isdecimal())]
    return next((fields[name] for name in names if isinstance(fields.get(name), Mapping)), fields)


def _camera(fields: Mapping[str, Any]) -> DepthCamera:
    """In the words of RealSense, Open3D, ROS and BOP."""
    named = {key.lower(): value for key, value in fields.items()}
    if matrices := [key for key in ("k", "cam_k", "intrinsic_matrix", "camera_matrix") if key in named]:
        matrix = np.reshape(named[matrices[0]], (3, 3)).astype(float)
        (fx, _, cx), (_, fy, cy), _ = (matrix.T if matrix[2, 0] else matrix).tolist()  # Open3D's is by columns.
    else:
        fx, fy, cx, cy = (
            float(named[key]) for key in ("fx", "fy", *(("ppx", "ppy") if "ppx" in named else ("cx", "cy")))
        )
    scale = float(named.get("depth_scale", 1))
    # It is metres a count to RealSense, millimetres a count to BOP, and counts a metre to Open3D.
    step = 1000 * scale if scale <= 0.01 else scale if scale < 100 else 1000 / scale
    step = 1000 / float(named["units_per_metre"]) if named.get("units_per_metre") else step
    size = (int(named["width"]), int(named["height"])) if named.keys() >= {"width", "height"} else None
    return DepthCamera(fx, fy, cx, cy, step, size)
