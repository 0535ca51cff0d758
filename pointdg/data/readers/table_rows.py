"""The numbers in the rows of a text table, a block of lines at a time."""

import re
from array import array
from operator import itemgetter

import numpy as np

from pointdg.data.readers.cells import COMMENT, PADDING, is_missing, number, split, ungrouped
from pointdg.data.readers.shape import check_count
from pointdg.data.readers.table_form import TableForm
from pointdg.errors import UserError

THOUSANDS = re.compile(r"\s*[-+]?[1-9]\d{0,2},\d{3}\s*")


class Rows:
    """Reads the form's columns. What is wrong in one of them counts only if it turns out to be x, y or z.

    Count lines between the rows, as in a PTS file of several scans, are added to `counts`.
    """

    def __init__(self, form: TableForm, counts: list[int], header: list[str]) -> None:
        self.form, self.counts, self.header = form, counts, header
        self._blocks: list[np.ndarray] = []
        self._size = 0
        # By column: the first cell that is no number, that has a comma, and that has a point.
        self._flaws: dict[int, str] = {}
        self._commas: dict[int, str] = {}
        self._points: dict[int, str] = {}
        self._has_decimal_comma: set[int] = set()

    def add(self, lines: list[str], first_number: int) -> None:
        text = "".join(lines)
        may_have_comments = "#" in text or "%" in text or "//" in text
        block = None if may_have_comments or not text.strip() else self._read_regular(text, lines, first_number)
        self._blocks.append(self._read_each(lines, first_number, may_have_comments) if block is None else block)
        self._size += len(self._blocks[-1])
        check_count(self._size)

    def values(self) -> np.ndarray:
        self._blocks = [np.concatenate(self._blocks)]
        return self._blocks[0]

    def check(self, columns: list[int], points: np.ndarray) -> None:
        """Refuses a cell that is no number, and a file in which 1,234 could mean a thousand."""
        flaw, comma, point = (
            next((cell for column, cell in seen.items() if column in columns), None)
            for seen in (self._flaws, self._commas, self._points)
        )
        if flaw:
            raise UserError(flaw)
        if comma and point:
            raise UserError(f"it has both {comma} and {point}. Write all numbers like -1234.5")
        if comma and self._has_decimal_comma.isdisjoint(columns) and np.any((points != 0) & (points % 1 == 0)):
            raise UserError(f"the comma in {comma} could mark decimals or thousands. Write it like -1234.5")

    def _read_regular(self, text: str, lines: list[str], first_number: int) -> np.ndarray | None:
        """By NumPy, if every line is a full row with the same decimal mark."""
        delimiter, columns = self.form.delimiter, self.form.columns
        mark = "," if delimiter != "," and "," in text else "."
        if mark == "," and "." in text:
            return None
        read = set(columns)
        record = [(str(column), "f8" if column in read else "U1") for column in range(self.form.widths.stop - 1)]
        try:
            plain = text.replace(",", ".").split("\n") if mark == "," else lines
            table = np.loadtxt(plain, record, None, delimiter, ndmin=1, quotechar='"' if delimiter else None)
        except ValueError:
            return None
        block = np.column_stack([table[str(column)] for column in columns])
        self._note_marks(lines, first_number, mark, block)
        return block

    def _note_marks(self, lines: list[str], first_number: int, mark: str, block: np.ndarray) -> None:
        """Looks at only as many lines as it takes to settle each column that has fractions."""
        settled = self._has_decimal_comma if mark == "," else self._points
        pending = [
            column
            for column, values in zip(self.form.columns, block.T, strict=True)
            if column not in settled and (np.floor(values) < values).any()
        ]
        for line_number, line in enumerate(lines, first_number):
            if mark in line:
                cells = split(line, self.form.delimiter)
                for column in self.form.columns:
                    self._note_mark(line_number, column, cells[column])
            if all(column in settled for column in pending):
                return

    def _note_mark(self, line_number: int, column: int, cell: str) -> None:
        if "," in cell:
            if column not in self._has_decimal_comma:
                self._commas.setdefault(column, f"{cell.strip()!r} on line {line_number}")
                if not THOUSANDS.fullmatch(cell):
                    self._has_decimal_comma.add(column)
        elif "." in cell and column not in self._points:
            self._points[column] = f"{cell.strip()!r} on line {line_number}"

    def _read_each(self, lines: list[str], first_number: int, may_have_comments: bool) -> np.ndarray:
        delimiter, columns, widths = self.form.delimiter, self.form.columns, self.form.widths
        values, pick, has_points = array("d"), itemgetter(*columns), False
        for line_number, line in enumerate(lines, first_number):
            if may_have_comments and COMMENT.match(line):
                continue
            cells = split(line, delimiter)
            if len(cells) in widths:
                try:
                    values.fromlist([*map(float, pick(cells))])
                    if not has_points and "." in line:
                        for column in columns:
                            self._note_mark(line_number, column, cells[column])
                        has_points = sum(column in self._points for column in columns) >= 3
                    continue
                except (ValueError, IndexError):
                    pass
            if not line.strip(PADDING) or line in self.header:
                continue
            if self.counts and line.strip().isdecimal():
                self.counts.append(int(line))
            elif len(cells) in widths:
                cells += [""] * (widths.stop - 1 - len(cells))
                values.extend([self._read_cell(line_number, column, cells[column]) for column in columns])
            else:
                raise UserError(
                    f"line {line_number} has {len(cells)} values where the first row has {widths.stop - 1}, "
                    f"so it is truncated or damaged: {line.strip()[:60]!r}"
                )
        return np.frombuffer(values).reshape(-1, len(columns))

    def _read_cell(self, line_number: int, column: int, cell: str) -> float:
        value = number(cell) if cell else None
        if value is not None:
            self._note_mark(line_number, column, ungrouped(cell) if "," in cell or cell.count(".") > 1 else cell)
            return value
        if column not in self._flaws and not is_missing(cell):
            self._flaws[column] = f"line {line_number}: {cell.strip()[:40]!r} is not a number. Write it like -1234.5"
            if len(self.form.columns) == 3:
                raise UserError(self._flaws[column])
        return np.nan
