"""Tables of points in XYZ, PTS, TXT and CSV files, as scanners and spreadsheets write them."""

import re
from itertools import takewhile
from pathlib import Path
from typing import TextIO

import numpy as np

from pointdg.data.readers.arrays import coordinates
from pointdg.data.readers.cells import COMMENT, PADDING, split
from pointdg.data.readers.columns import Columns, name_them, positions
from pointdg.data.readers.degrees import refuse_degrees
from pointdg.data.readers.header import named_unit
from pointdg.data.readers.lines import open_text
from pointdg.data.readers.shape import Shape, check_complete
from pointdg.data.readers.table_form import TableForm, find_form
from pointdg.data.readers.table_rows import Rows
from pointdg.data.readers.unnamed import first_coordinate, has_a_point_per_column, refuse_image, refuse_matrix
from pointdg.errors import UserError

MAX_HEADER_LINES = 100
BLOCK_CHARACTERS = 1 << 18
MAX_SUMMARY_ROWS = 12
SUMMARY = re.compile(
    r"((grand|sub) ?)?totals?|sum(me)?|gesamt|mean|average|avg|median|min(imum)?|max(imum)?|std|st ?dev|count",
    re.IGNORECASE,
)


def read(path: Path, columns: Columns | None) -> Shape:
    with open_text(path) as file:
        opening, filled = _opening(file)
        form = find_form([opening[index] for index in filled], columns)
        above = [opening[index] for index in filled[: form.start]]
        counts = [int(line.strip(PADDING)) for line in above[-2:] if line.strip(PADDING).isdecimal()]
        rows = Rows(form, counts, above[-1:])
        done = filled[form.start]
        block, closing = opening[done:] + file.readlines(BLOCK_CHARACTERS), list[str]()
        while block:
            rows.add(block, done + 1)
            done += len(block)
            closing = (closing + block[-MAX_HEADER_LINES:])[-MAX_HEADER_LINES:]
            block = file.readlines(BLOCK_CHARACTERS)
    values = rows.values()
    summaries = _summary_rows(closing, opening[filled[form.start]], form.delimiter)
    values = values[: len(values) - summaries]
    if counts:
        check_complete(len(values), sum(counts))
    if len(form.choices) != 1:
        refuse_matrix(values)
    if not form.choices and len(values) == 3 and has_a_point_per_column(values.shape):
        rows.check(form.columns, values)
        return Shape(coordinates(values, columns))
    chosen = positions(columns) or _choose(values, form)
    points = values if chosen == form.columns else values[:, [form.columns.index(column) for column in chosen]]
    rows.check(chosen, points)
    if not summaries and _ends_in_its_sum(points):
        points = points[:-1]
    refuse_degrees(points)
    return Shape(points, unit=named_unit(above))


def _opening(file: TextIO) -> tuple[list[str], list[int]]:
    """The first lines, and which of them are not blank."""
    lines, filled = [], []
    for index, line in enumerate(file):
        lines.append(line)
        if line.strip(PADDING):
            filled.append(index)
            if len(filled) == MAX_HEADER_LINES:
                break
    return lines, filled


def _choose(values: np.ndarray, form: TableForm) -> list[int]:
    if len(form.choices) == 1:
        return form.choices[0]
    if not form.choices:
        refuse_image(values.shape)
    first = first_coordinate(values, form.columns)
    found = form.columns[first : first + 3]
    if not form.choices:
        return found
    for choice in form.choices:
        if sorted(choice) == found:
            return choice
    raise UserError(f"its header does not line up with its rows to show x, y and z. {name_them(form.choices[0])}")


def _summary_rows(closing: list[str], first_row: str, delimiter: str | None) -> int:
    """How many rows at the end are labelled as a total, a mean or the like."""

    def is_summary(line: str) -> bool:
        return any(SUMMARY.fullmatch(cell.strip(' \n":.')) for cell in split(line, delimiter))

    rows = (line for line in reversed(closing) if line.strip(PADDING) and not COMMENT.match(line))
    count = len(list(takewhile(is_summary, rows)))
    return count if 0 < count <= MAX_SUMMARY_ROWS and not is_summary(first_row) else 0


def _ends_in_its_sum(points: np.ndarray) -> bool:
    """A total with no label, or one in another language. It lies outside the points, unless it does no harm."""
    if len(points) < 8 or not np.isfinite(points[-1]).all():
        return False
    if np.abs(points[-1]).max() <= np.abs(points[:64][:-1]).max():
        return False
    others, last = points[:-1], points[-1]
    return bool(np.allclose(np.nansum(others, axis=0), last, rtol=1e-4, atol=1e-4 * np.abs(last).max()))
