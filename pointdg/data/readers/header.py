"""What the lines above a text table say about its columns."""

import re
import unicodedata
from collections.abc import Sequence

from pointdg.data.readers.cells import COMMENT, is_number, split
from pointdg.data.readers.columns import Columns, name_them
from pointdg.data.readers.degrees import PROJECT
from pointdg.errors import UserError

PLACE = r"(p|pt|pos|position|points?|coord(inate)?s?|vertex|loc|location|world|global|local|cartesian)"
UNIT = r"([cmu]?m|ft|in)"
DIRECTION = r".*\b(n|norm|normal|dir|direction|vel|velocity|acc|accel|rot|err|error|std|sigma)\b"
# For each axis, from the plainest name to the least plain.
AXIS_NAMES = [
    [
        re.compile(rf"{axis}( ?{UNIT})?"),
        re.compile(rf"({PLACE} ?)+{axis}( ?{UNIT})?|{axis} ?{PLACE}( {UNIT})?|(points|xyz)( {UNIT})?( xyz)? {index}"),
        re.compile(rf"({survey})( .*)?"),
        re.compile(rf"(?!{DIRECTION})({PLACE} ?)?{axis}( .*|\d)"),
    ]
    for index, (axis, survey) in enumerate(
        [("x", "east(ing)?"), ("y", "north(ing)?"), ("z", "elev(ation)?|height|alt(itude)?")]
    )
]
DEGREES = re.compile(r"(lat|latitude|lon|long|lng|longitude)( .*)?")
# What pandas, R, MATLAB and spreadsheets call a column that nobody named.
PLACEHOLDER = re.compile(r"(v|x|var|col|column|field|unnamed)? ?\d+|")
PROSE = re.compile(
    r"\b(the|of|by|from|with|for|in|on|at|and|is|are|cloud|file|(creat|generat|export|scann)ed)\b|(^|\s)\d|[:=]\s",
    re.IGNORECASE,
)
SENTENCE = re.compile(r"\W*[A-Z][a-z]+( [a-z]{3,})+\W*")
QUANTITY = re.compile(r"range|dist(ance)?|radius|rho|theta|phi|azimuth|depth|row|col(umn)?|time|intensity")


def named_columns(above: list[str], row: str, delimiter: str | None, given: Columns | None) -> list[list[int]]:
    """Where a header puts x, y and z, or the given names. Several ways if its names do not line up with the row."""
    cells = split(row, delimiter)
    for line in reversed(above):
        written = _names(line, delimiter)
        found = _find_given(written, given) if given else _find_axes(written)
        if not found:
            continue
        is_spaced = not delimiter or len(split(line, delimiter)) < 3
        if len(written) == len(cells):
            return [found]
        if is_spaced and len(written) > len(cells):
            return _with_spaces_in_names(found, written, len(cells))
        if is_spaced and PROSE.search(line) and not given:
            continue
        if len(written) >= _filled_width(cells) and max(found) < len(cells):
            return [found]
        if _filled_width(written) + 1 == _filled_width(cells):
            shifted = [column + 1 for column in found]
            has_row_names = not is_number(cells[0]) or (row.lstrip().startswith('"') and row.count('"') == 2)
            return [shifted] if has_row_names else [found, shifted]
        if delimiter == "," and len(written) < len(cells):
            raise UserError(
                f"its header has {len(written)} columns but its rows have {len(cells)}. "
                "If the commas are also decimal marks, export it with semicolons"
            )
        if max(found) < len(cells):
            return [[column + shift for column in found] for shift in range(len(cells) - max(found))]
    if given:
        present = f"Its header has {_listed(_names(above[-1], delimiter))}" if above else "It has no header"
        raise UserError(f"it has no columns {_listed(given)}. {present}. Correct the names, or give column numbers")
    return []


def named_unit(above: list[str]) -> str | None:
    """The unit, if a header gives x, y and z the same one, as in x_mm or X (m)."""
    for line in reversed(above):
        found = re.findall(
            rf"(?<![a-z])([xyz])[ _(\[/]+{UNIT}(?![a-z/^²])", unicodedata.normalize("NFKC", line).lower()
        )
        if {axis for axis, _ in found} == {*"xyz"} and len({unit for _, unit in found}) == 1:
            return found[0][1]
    return None


def refuse_unknown_header(above: list[str], delimiter: str | None, width: int) -> None:
    """Titles and placeholders pass: they say nothing about the columns."""
    for line in reversed(above):
        written = _names(line, delimiter)
        names = [_plain(name) for name in written]
        if not _is_header(line, names, delimiter, width):
            continue
        if any(map(DEGREES.fullmatch, names)):
            raise UserError(f"latitude and longitude are not lengths. {PROJECT}")
        if sum(bool(_plainest(names, ranks)) for ranks in AXIS_NAMES) == 2:
            raise UserError(
                f"its header {_listed(written)} names only two of x, y and z, and all three are needed. {_fix(written)}"
            )
        raise UserError(f"cannot tell which of its columns {_listed(written)} are x, y and z. {_fix(written)}")


def starts_with_an_index(above: list[str], delimiter: str | None, width: int) -> bool:
    """pandas and R leave the cell above their row names empty, or out."""
    names = [_plain(name) for name in _names(above[-1], delimiter)] if above else []
    if len(names) < 3 or not all(names[1:]) or not all(map(PLACEHOLDER.fullmatch, names)):
        return False
    return names[0] in ("", "unnamed 0") if len(names) == width else len(names) == width - 1 and names[0] == "v1"


def _names(line: str, delimiter: str | None) -> list[str]:
    line = re.sub(r"^ *[#/%]+ *(\w+: |FIELDS )?", "", line.rstrip("\n"))
    cells = split(line, delimiter or ",")
    if len(cells) < 3:
        cells = re.findall(r'"[^"]*"|\S+(?:\s+[(\[].*?[)\]])?', line)
    return [cell.strip().strip('"') for cell in cells]


def _plain(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"\(.*?\)|\[.*?\]", "", name.lower())))


def _plainest(names: list[str], ranks: list[re.Pattern[str]]) -> list[int]:
    matches = ([index for index, name in enumerate(names) if rank.fullmatch(name)] for rank in ranks)
    return next(filter(None, matches), [])


def _find_axes(written: list[str]) -> list[int]:
    names = [_plain(name) for name in written]
    matches = [_plainest(names, ranks) for ranks in AXIS_NAMES]
    if all(matches) and max(map(len, matches)) > 1:
        raise UserError(f"its header {_listed(written)} has more than one x, y or z. {_fix(written)}")
    return [found[0] for found in matches] if all(matches) else []


def _find_given(written: list[str], given: Columns) -> list[int]:
    for form in (str, str.lower, _plain):
        names, wanted = [form(name) for name in written], [form(str(name)) for name in given]
        if all(names.count(name) == 1 for name in wanted) and len(set(wanted)) == 3:
            return [names.index(name) for name in wanted]
    return []


def _with_spaces_in_names(found: list[int], written: list[str], width: int) -> list[list[int]]:
    """Each surplus word belongs to a name before the axes or after them."""
    if width == 3:
        return [[sorted(found).index(column) for column in found]]
    before, after, surplus = min(found), len(written) - 1 - max(found), len(written) - width
    shifts = [shift for shift in range(surplus + 1) if shift < max(before, 1) and surplus - shift < max(after, 1)]
    if not shifts or max(found) - min(found) != 2:
        if sorted(found) == [0, 1, 2]:
            return [found]
        raise UserError(f"its header has {len(written)} words but its rows have {width} values. {name_them(range(3))}")
    return [[column - shift for column in found] for shift in shifts]


def _is_header(line: str, names: list[str], delimiter: str | None, width: int) -> bool:
    if sum(map(bool, names)) < 3 or all(map(PLACEHOLDER.fullmatch, names)) or any(map(is_number, names)):
        return False
    if delimiter and len(split(line, delimiter)) >= 3:
        could_be_prose = width == 3 or COMMENT.match(line)
        return _filled_width(names) >= width - 1 and not (could_be_prose and PROSE.search(line))
    if PROSE.search(line):
        return False
    if max(map(len, names)) <= 2 or any(QUANTITY.fullmatch(name) or DEGREES.fullmatch(name) for name in names):
        return len(names) >= width - 1
    return len(names) == width > 3 and not SENTENCE.fullmatch(line)


def _filled_width(cells: list[str]) -> int:
    return max((index + 1 for index, cell in enumerate(cells) if cell.strip()), default=0)


def _fix(written: list[str]) -> str:
    """With the first three neighbours that differ as x, y and z do, by name if a shell needs no quotes for them."""
    triples = [written[start : start + 3] for start in range(len(written) - 2)]
    likely = (
        start
        for start, triple in enumerate(triples)
        if all(axis in name.lower() for axis, name in zip("xyz", triple, strict=True))
    )
    start = next(likely, 0)
    by_name = len(set(written)) == len(written) and all(re.fullmatch(r"[A-Za-z_]\w*", name) for name in triples[start])
    return name_them(triples[start] if by_name else range(start, start + 3))


def _listed(names: Sequence[str | int]) -> str:
    return str([str(name)[:30] for name in names[:20]])
