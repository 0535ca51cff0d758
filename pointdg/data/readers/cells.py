"""The cells of a text table, and the ways in which people write a number in one."""

import csv
import re

MISSING = {"", "na", "n/a", "#n/a", "#nv", "null", "none", "-nan(ind)", "1.#qnan", "-1.#ind"}
PADDING = ' \t\n,;"'
# A spreadsheet's error value, such as #DIV/0!, starts a row and not a comment.
COMMENT = re.compile(r"\s*(//|%|#(?![A-Z/0]+[!?]|N/A|NV\b))")
GROUPED = re.compile(r"[-+]?\d{1,3}([.,'\s])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")


def split(line: str, delimiter: str | None) -> list[str]:
    if delimiter and '"' in line:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return line.split(delimiter)


def ungrouped(cell: str) -> str:
    """Without thousands separators, where the cell itself shows that this is what they are."""
    match = GROUPED.fullmatch(cell.strip())
    return cell.replace(match[1], "") if match and (match[2] or match[3] or match[1] not in ".,") else cell


def number(cell: str) -> float | None:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        pass
    try:
        return float(ungrouped(cell).replace(",", ".").replace("−", "-"))
    except ValueError:
        return None


def is_number(cell: str) -> bool:
    return number(cell) is not None


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING
