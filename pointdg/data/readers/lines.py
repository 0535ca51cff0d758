"""Text files as lines, and lines as arrays."""

import json
import re
from pathlib import Path
from typing import TextIO

import numpy as np


def open_text(path: Path) -> TextIO:
    with path.open("rb") as file:
        return path.open(encoding=json.detect_encoding(file.read(4)), errors="replace")


def read_text(path: Path) -> str:
    with open_text(path) as file:
        return file.read()


def without_comments(text: str) -> str:
    return re.sub("#.*", "", text) if "#" in text else text


def filled_lines(text: str) -> list[str]:
    return list(filter(str.strip, text.split("\n")))


def leading_points(lines: list[str]) -> np.ndarray:
    """The first three numbers of each line."""
    return np.loadtxt(lines, usecols=(0, 1, 2), ndmin=2, comments=None)


def counted_lists(lines: list[str]) -> list[np.ndarray]:
    """Lines that start with a count and that many integers, as one array for each count."""
    if not lines:
        return []
    return integer_lists(lines, np.loadtxt(lines, np.int64, usecols=0, ndmin=1, comments=None), skip=1)


def integer_lists(lines: list[str], lengths: np.ndarray, skip: int = 0) -> list[np.ndarray]:
    """So many integers from each line, as one array for each length."""
    lists = []
    for length, rows in rows_by_length(lengths):
        alike = lines if len(rows) == len(lines) else [lines[row] for row in rows.tolist()]
        if length > len(alike[0]):
            raise ValueError(f"a line is too short for its count of {length}")
        lists.append(np.loadtxt(alike, np.int64, usecols=range(skip, skip + length), ndmin=2, comments=None))
    return lists


def rows_by_length(lengths: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """Each length above zero, shortest first, with the rows that have it."""
    order = np.argsort(lengths, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1)
    return [(int(lengths[rows[0]]), rows) for rows in groups if len(rows) and lengths[rows[0]] > 0]
