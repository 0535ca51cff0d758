"""The user's choice of the columns that hold x, y and z."""

import re
from collections.abc import Iterable, Sequence

from pointdg.errors import UserError

# Header names, or positions counted from 0.
Columns = tuple[str | int, ...]


def parse_columns(given: Sequence[str | int] | None) -> Columns | None:
    """From three header names, or three numbers counted from 1."""
    if given is None:
        return None
    words = [str(column).strip() for column in given]
    columns = tuple(int(word) - 1 if re.fullmatch(r"-?\d+", word) else word for word in words)
    numbers = positions(columns)
    if len(columns) != 3 or len(set(columns)) != 3 or "" in columns or len(numbers) not in (0, 3):
        raise UserError(f"columns must be three different header names or three different numbers, not {words}")
    if numbers and min(numbers) < 0:
        raise UserError(f"columns are counted from 1, so they cannot be {words}")
    return columns


def positions(columns: Columns | None) -> list[int]:
    """None of them if the columns are given by name."""
    return [column for column in columns or () if isinstance(column, int)]


def check_positions(chosen: list[int], width: int) -> None:
    if max(chosen) >= width:
        raise UserError(f"it has {width} columns, so there is no column {max(chosen) + 1}. Correct the columns setting")


def name_them(example: Iterable[str | int]) -> str:
    """The end of every message about columns that cannot be told apart."""
    words = ",".join(str(column + 1) if isinstance(column, int) else column for column in example)
    return f"Name them, for example with data.columns=[{words}] or --columns {words}"
