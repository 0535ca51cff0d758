"""Finding x, y and z in numbers that no header explains, and refusing numbers that are no cloud."""

from collections.abc import Sequence

import numpy as np

from pointdg.data.readers.columns import name_them
from pointdg.data.readers.poses import is_list_of_poses
from pointdg.errors import UserError

MAX_CHANNELS = 12
MAX_COLUMNS = 64
# Fewer rows are too often in order by chance.
LEAST_ROWS_FOR_A_PATTERN = 8


def refuse_matrix(table: np.ndarray) -> None:
    rows, width = table.shape
    if (rows, width) in ((3, 3), (3, 4), (4, 4)):
        raise UserError(f"{rows} × {width} numbers are a pose or a camera matrix, not a cloud. Move it away")
    if is_list_of_poses(table):
        raise UserError("it is a list of poses, not a cloud. Move it away")


def has_a_point_per_column(shape: tuple[int, ...]) -> bool:
    rows, width = shape
    return 3 <= rows <= MAX_CHANNELS and width > (3 if rows == 3 else 16)


def refuse_image(shape: tuple[int, ...]) -> None:
    rows, width = shape
    squarish = min(shape) >= 8 and max(shape) < (8 if min(shape) > 16 else 1.5) * min(shape)
    if squarish or width > MAX_COLUMNS or (width > 16 and width > rows):
        raise UserError(
            f"{rows} × {width} numbers look like a depth image, not a cloud. Convert it to points with the camera's "
            f"intrinsics, unless three of its columns are x, y and z. {name_them(range(3))}"
        )


def first_coordinate(table: np.ndarray, numbering: Sequence[int]) -> int:
    """Which of the table's columns is x. `numbering` has their positions in the file, for the message."""
    width = table.shape[1]
    if width == 3 or len(table) < LEAST_ROWS_FOR_A_PATTERN or _is_plainly_a_coordinate(table[:64]):
        return 0
    if _numbers_the_rows(table[:, 0]):
        return 1 + first_coordinate(table[:, 1:], numbering[1:])
    leading = table[:, :6].astype(np.float64)
    leading = leading[np.isfinite(leading[:, :3]).all(axis=1) & leading[:, 1:3].any(axis=1)]
    if len(leading) < LEAST_ROWS_FOR_A_PATTERN or _ends_in_normals_or_colours(leading, width):
        return 0
    whole = [_is_whole(column) for column in leading.T]
    fractional_runs = [start for start in (1, 2, 3) if whole[start : start + 3] == [False] * 3]
    if width >= 5 and all(whole[:2]) and _is_raster(leading[:, 0], leading[:, 1]):
        if 2 in fractional_runs:
            return 2
        if width in (5, 8):
            raise _ambiguous("its first two columns could be x and y, or a row and a column", numbering[2:5])
    if whole[0] and fractional_runs:
        raise _ambiguous("its first column could be x or a point number", numbering[fractional_runs[0] :][:3])
    alike_runs = [start for start in (1, 2) if whole[start : start + 3] in ([False] * 3, [True] * 3)]
    if alike_runs and (_only_rises(leading) or _is_far_alone(leading)):
        raise _ambiguous("its first column could be x, a time or a point number", numbering[alike_runs[0] :][:3])
    return 0


def _ambiguous(cause: str, example: Sequence[int]) -> UserError:
    return UserError(f"{cause}, and no header says which columns are x, y and z. {name_them(example)}")


def _is_plainly_a_coordinate(opening: np.ndarray) -> bool:
    """Spares most files a pass over all their rows."""
    first = opening[:, 0]
    return bool((first[1:] < first[:-1]).any()) and not _is_whole(first) and not _is_far_alone(opening)


def _is_whole(column: np.ndarray) -> bool:
    return not (np.floor(column) < column).any()


def _numbers_the_rows(column: np.ndarray) -> bool:
    """Consecutive whole numbers, in any order."""
    return _is_whole(column) and bool((np.diff(np.sort(column)) == 1).all())


def _is_raster(slow: np.ndarray, fast: np.ndarray) -> bool:
    """The row and column numbers of a scanner's grid, in order, perhaps with gaps."""
    if min(slow.min(), fast.min()) < 0 or max(slow.max(), fast.max()) > 100_000:
        return False
    for lines, steps in ((np.diff(slow), np.diff(fast)), (np.diff(fast), np.diff(slow))):
        along = steps[lines == 0]
        if (lines >= 0).all() and (lines == 1).any() and (along > 0).all() and (along == 1).any():
            return True
    return False


def _only_rises(table: np.ndarray) -> bool:
    """As a time or an ID does. A grid sorted by x rises too, but then y rises wherever x stays."""
    steps = np.diff(table[:, :2], axis=0)
    ties = steps[steps[:, 0] == 0, 1]
    return bool((steps[:, 0] >= 0).all() and not (len(ties) >= 4 and (ties >= 0).all()))


def _is_far_alone(table: np.ndarray) -> bool:
    """As a clock is. A georeferenced x has a large y beside it."""
    first, second = (float(np.fmax.reduce(np.abs(column))) for column in table.T[:2])
    return first > max(1e5, 100 * second)


def _ends_in_normals_or_colours(leading: np.ndarray, width: int) -> bool:
    """Whether the second three columns belong together, which settles the first three."""
    if width < 6:
        return False
    triples = leading[np.isfinite(leading[:, 3:]).all(axis=1) & leading[:, 3:].any(axis=1), 3:]
    if not len(triples):
        return True
    if np.mean(np.abs(np.hypot.reduce(triples, axis=1) - 1) < 0.02) > 0.95:
        return True
    return width in (6, 9) and triples.min() >= 0 and triples.max() <= (255 if _is_whole(triples) else 1)
