"""The form of a text table, from its opening lines: the delimiter, where the rows start, and what to read of them."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import groupby

from pointdg.data.readers.cells import COMMENT, is_missing, is_number, split
from pointdg.data.readers.columns import Columns, check_positions, positions
from pointdg.data.readers.header import named_columns, refuse_unknown_header, starts_with_an_index
from pointdg.errors import UserError

# None is any run of spaces. A comma comes late because it may be a decimal mark.
DELIMITERS = (";", "\t", "|", ",", None)
DECIMAL_COMMAS = re.compile(r"\d,\d\S*\s+[-+]?\d")
# Two counts, the scanner's position and axes, and a 4 × 4 pose.
PTX_WIDTHS = [1, 1, 3, 3, 3, 3, 4, 4, 4, 4]


@dataclass(frozen=True)
class TableForm:
    """`choices` are the ways in which a header places x, y and z.

    If there is one, `columns` are those three. Otherwise they are all the numeric ones, for their values to decide.
    """

    delimiter: str | None
    start: int
    widths: range
    columns: list[int]
    choices: list[list[int]]


def find_form(lines: list[str], given: Columns | None) -> TableForm:
    if [len(line.split()) for line in lines[:10]] == PTX_WIDTHS:
        raise UserError("it is a PTX scan, with a grid size and a pose above its points. Export it as PTS or E57")
    delimiter, start, numeric = _find_rows(lines)
    has_pandas_header = start + 1 < len(lines) and _is_pandas_header(lines[start], delimiter, is_first=start == 0)
    start += has_pandas_header
    cells = split(lines[start], delimiter)
    if chosen := positions(given):
        check_positions(chosen, len(cells))
    choices = [] if chosen else named_columns(lines[:start], lines[start], delimiter, given)
    columns = choices[0] if len(choices) == 1 else sorted({*chosen, *(each for each in numeric if each < len(cells))})
    while (
        start and not has_pandas_header and _is_flawed_row(lines[start - 1], delimiter, len(cells), chosen or columns)
    ):
        start -= 1
    filled = max(*columns[:4], *(index for index, cell in enumerate(cells) if cell.strip()))
    if not choices and not chosen:
        refuse_unknown_header(lines[:start], delimiter, filled + 1)
        if len(columns) > 3 and columns[0] == 0 and starts_with_an_index(lines[:start], delimiter, filled + 1):
            columns = columns[1:]
    return TableForm(delimiter, start, range(filled + 1, len(cells) + 1), columns, choices)


def _find_rows(lines: list[str]) -> tuple[str | None, int, list[int]]:
    """The delimiter, the first line with three numbers, and the numeric columns of the fullest row."""
    forms = {}
    for index, line in enumerate(lines):
        if form := _row_form(line):
            forms[index] = form
    if not forms:
        raise UserError("found no rows with three numbers for x, y and z. If it is not a cloud, move it away")
    delimiter = Counter(delimiter for delimiter, _ in forms.values()).most_common(1)[0][0]
    rows = {index: form[1] for index, form in forms.items() if form[0] == delimiter}
    return delimiter, min(rows), min(rows.values(), key=lambda row: (-len(row[:4]), row[:4], -len(row)))


def _row_form(line: str) -> tuple[str | None, list[int]] | None:
    """The delimiter and the numeric columns, if the line has three numbers side by side."""
    for delimiter in () if COMMENT.match(line) else DELIMITERS:
        if delimiter and delimiter not in line:
            continue
        if delimiter == "," and '"' not in line and ", " not in line and DECIMAL_COMMAS.search(line):
            continue
        filled = {index: is_number(cell) for index, cell in enumerate(split(line, delimiter)) if cell.strip()}
        if any(numeric and len(list(run)) >= 3 for numeric, run in groupby(filled.values())):
            return delimiter, [index for index, numeric in filled.items() if numeric]
    return None


def _is_pandas_header(line: str, delimiter: str | None, is_first: bool) -> bool:
    cells = [cell.strip() for cell in split(line, delimiter)]
    numbers = cells[1:] if cells[0] in ("", "Unnamed: 0") else cells if is_first else []
    return bool(delimiter) and numbers[:4] == ["0", "1", "2", "3"][: max(len(numbers), 3)]


def _is_flawed_row(line: str, delimiter: str | None, width: int, columns: list[int]) -> bool:
    """A hole or a mistyped row at the top, which must not pass for a title."""
    cells = split(line, delimiter)
    if len(cells) != width or max(columns[:3]) >= width or COMMENT.match(line):
        return False
    picked = [cells[column] for column in columns[:3]]
    return sum(map(is_number, picked)) >= 2 or all(map(is_missing, picked))
