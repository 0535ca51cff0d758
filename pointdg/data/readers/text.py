"""Tables of points in XYZ, PTS, TXT and CSV files, as scanners and spreadsheets write them."""

import csv
import json
import re
from array import array
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, groupby, islice
from pathlib import Path
from typing import TextIO

import numpy as np

from pointdg.data.readers.shape import Shape, check_complete
from pointdg.errors import UserError

# None is any run of spaces. A comma comes late because it may be a decimal mark.
DELIMITERS = (";", "\t", "|", ",", None)
MAX_HEADER_LINES = 100
PADDING = ' \t\n,;"'
PANDAS_HEADER = re.compile(r",?0,1,2(,3|$)")
COMMENTS = ("#", "//", "%")
MISSING = {"", "na", "n/a", "#n/a", "null", "none", "-nan(ind)"}
AXIS_NAMES = (
    re.compile(r"((pos|position|point|points|coord|vertex) ?)?x( .*)?|points 0|east(ing)?( .*)?"),
    re.compile(r"((pos|position|point|points|coord|vertex) ?)?y( .*)?|points 1|north(ing)?( .*)?"),
    re.compile(r"((pos|position|point|points|coord|vertex) ?)?z( .*)?|points 2|(elev(ation)?|height)( .*)?"),
)
DEGREES = re.compile(r"(lat|latitude|lon|longitude)( .*)?")
DECIMAL_COMMAS = re.compile(r"\d,\d\S*\s+[-+]?\d")
GROUPED = re.compile(r"[-+]?\d{1,3}([.,'\s])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
THOUSANDS = re.compile(r"\s*[-+]?[1-9]\d{0,2},\d{3}\s*")


def open_text(path: Path) -> TextIO:
    with path.open("rb") as file:
        return path.open(encoding=json.detect_encoding(file.read(4)), errors="replace")


@dataclass(frozen=True)
class Table:
    """`columns` are x, y and z if a header names them. If not they are four, as the first may be an index."""

    delimiter: str | None
    widths: range
    columns: list[int]


def read(path: Path) -> Shape:
    with open_text(path) as file:
        lines = ((number, line) for number, line in enumerate(file, 1) if line.strip(PADDING))
        opening = list(islice(lines, MAX_HEADER_LINES))
        table, start = _find_table([line for _, line in opening])
        above = [line for _, line in opening[:start]]
        counts = [int(line.strip(PADDING)) for line in above[-2:] if line.strip(PADDING).isdecimal()]
        values = _read_rows(chain(opening[start:], lines), table, counts, above[-1:])
    if counts:
        check_complete(len(values), sum(counts))
    if len(table.columns) > 3 and _numbers_the_rows(values[:, 0]):
        return Shape(values[:, 1:])
    return Shape(values[:, :3])


def _find_table(lines: list[str]) -> tuple[Table, int]:
    """The table's form, from the fullest of its first rows, and the index of the line that it starts on."""
    forms = {index: form for index, line in enumerate(lines) if (form := _row_form(line))}
    if not forms:
        raise UserError("found no rows with three numbers for x, y and z. If it is not a cloud, move it away")
    delimiter = Counter(delimiter for delimiter, _ in forms.values()).most_common(1)[0][0]
    forms = {index: form for index, form in forms.items() if form[0] == delimiter}
    numeric = min((numeric[:4] for _, numeric in forms.values()), key=lambda numeric: (-len(numeric), numeric))
    start = min(forms)
    cells = _split(lines[start], delimiter)
    columns = _named_columns(lines[:start], delimiter, len(cells)) or numeric
    while start and _is_flawed_row(lines[start - 1], delimiter, len(cells), columns):
        start -= 1
    if start == 0 and len(lines) > 1 and PANDAS_HEADER.match(lines[0]):
        start = 1
    filled = max(max(columns), *(index for index, cell in enumerate(cells) if cell.strip()))
    return Table(delimiter, range(filled + 1, len(cells) + 1), columns), start


def _row_form(line: str) -> tuple[str | None, list[int]] | None:
    """The delimiter and the numeric columns, if the line has three numbers side by side."""
    for delimiter in () if line.lstrip().startswith(COMMENTS) else DELIMITERS:
        if delimiter == "," and '"' not in line and ", " not in line and DECIMAL_COMMAS.search(line):
            continue
        filled = {index: _is_number(cell) for index, cell in enumerate(_split(line, delimiter)) if cell.strip()}
        if any(is_number and len(list(run)) >= 3 for is_number, run in groupby(filled.values())):
            return delimiter, [index for index, is_number in filled.items() if is_number]
    return None


def _is_flawed_row(line: str, delimiter: str | None, width: int, columns: list[int]) -> bool:
    """A hole or a mistyped row at the top, which must not pass for a title."""
    cells = _split(line, delimiter)
    if len(cells) != width or max(columns) >= width or line.lstrip().startswith(COMMENTS):
        return False
    picked = [cells[column].strip().lower() for column in columns[:3]]
    return sum(map(_is_number, picked)) >= 2 or MISSING.issuperset(picked)


def _named_columns(above: list[str], delimiter: str | None, width: int) -> list[int] | None:
    for line in reversed(above):
        line = re.sub(r"\s*(\(.*?\)|\[.*?\])", "", line.lower()).lstrip("#/% ")
        cells = _split(line, delimiter)
        names = [" ".join(re.findall("[a-z0-9]+", cell)) for cell in (cells if len(cells) > 2 else line.split())]
        # Take the plainest match, so that "x" wins over "x normal".
        matches = [[name for name in names if axis.fullmatch(name)] for axis in AXIS_NAMES]
        if all(matches):
            if width - 1 <= len(names) <= width + 1 and (len(names) == width or delimiter):
                return [names.index(min(found, key=len)) for found in matches]
            if len(names) < width and delimiter == ",":
                raise UserError(
                    f"its header has {len(names)} columns but its rows have {width}. "
                    "If the commas are also decimal marks, export it with semicolons"
                )
        elif len(names) == width and any(map(DEGREES.fullmatch, names)):
            raise UserError("latitude and longitude are not lengths. Export it in a projected system such as UTM")
        elif len(names) == width and sum(map(bool, matches)) == 2:
            raise UserError(f"its header {names} names only two of x, y and z. Name all three")
    return None


def _read_rows(lines: Iterator[tuple[int, str]], table: Table, counts: list[int], header: list[str]) -> np.ndarray:
    """Count lines between the rows, as in a PTS file of several scans, are added to `counts`."""
    values = array("d")
    commas = CommaCheck()
    for number, line in lines:
        cells = _split(line, table.delimiter)
        if len(cells) in table.widths:
            try:
                values.extend([float(cells[column]) for column in table.columns])
                if commas.point is None and "." in line:
                    commas.see(number, [cells[column] for column in table.columns[:3]])
                continue
            except ValueError:
                pass
        if line.lstrip().startswith(COMMENTS) or line in header:
            continue
        if counts and line.strip().isdecimal():
            counts.append(int(line))
            continue
        if len(cells) not in table.widths:
            raise UserError(
                f"line {number} has {len(cells)} values where the first row has {table.widths.stop - 1}, "
                f"so it is truncated or damaged: {line.strip()[:60]!r}"
            )
        picked = [_ungrouped(cells[column]) for column in table.columns]
        commas.see(number, picked[:3])
        for position, cell in enumerate(picked):
            if _is_number(cell):
                values.append(_number(cell))
            elif position == 3 or cell.strip().lower() in MISSING:
                values.append(np.nan)
            else:
                raise UserError(f"line {number}: {cell.strip()[:40]!r} is not a number. Write it like -1234.5")
    rows = np.frombuffer(values).reshape(-1, len(table.columns))
    commas.require_decimal(rows[:, :3])
    return rows


class CommaCheck:
    """Refuses a file in which 1,234 could mean a thousand."""

    def __init__(self) -> None:
        self.point: str | None = None
        self.comma: str | None = None
        self.only_thousands = True

    def see(self, number: int, cells: list[str]) -> None:
        for cell in cells:
            if "," in cell:
                self.comma = self.comma or f"{cell.strip()!r} on line {number}"
                self.only_thousands = self.only_thousands and bool(THOUSANDS.fullmatch(cell))
            elif "." in cell:
                self.point = self.point or f"{cell.strip()!r} on line {number}"

    def require_decimal(self, points: np.ndarray) -> None:
        if self.comma and self.point:
            raise UserError(f"it has both {self.comma} and {self.point}. Write all numbers like -1234.5")
        if self.comma and self.only_thousands and np.any((points != 0) & (points % 1 == 0)):
            raise UserError(f"the comma in {self.comma} could mark decimals or thousands. Write it like -1234.5")


def _numbers_the_rows(column: np.ndarray) -> bool:
    steps = np.diff(column)
    if len(column) < 8 or np.any(column % 1) or not np.all(steps > 0):
        return False
    if np.any(steps != 1):
        raise UserError("its first column could be x or a point number. Add a header line that names x, y and z")
    return True


def _split(line: str, delimiter: str | None) -> list[str]:
    if delimiter and '"' in line:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return line.split(delimiter)


def _ungrouped(cell: str) -> str:
    """Without thousands separators, where the cell itself shows that this is what they are."""
    match = GROUPED.fullmatch(cell.strip())
    return cell.replace(match[1], "") if match and (match[2] or match[3] or match[1] not in ".,") else cell


def _number(cell: str) -> float:
    return float(_ungrouped(cell).replace(",", ".").replace("−", "-"))


def _is_number(cell: str) -> bool:
    try:
        _number(cell)
    except ValueError:
        return False
    return True
