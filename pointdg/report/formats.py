"""Tables for the terminal, and as Markdown, LaTeX and CSV. Names that came from users stay text in all."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from pointdg.errors import printable, say
from pointdg.files import write_csv
from pointdg.report.differences import with_differences
from pointdg.report.summary import print_table
from pointdg.report.table import BOLD_NOTE, Best, Key, Line, Table

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}"}
    | {"±": r"$\pm$", "→": r"$\to$", "λ": r"$\lambda$", "–": "--", "†": r"\dag{}", "‡": r"\ddag{}", "−": "$-$"}
)
_CSV_HEADER = """table experiment row column measure mean standard_error seeds pretrained
validation validation_error baseline difference difference_low difference_high difference_seeds best"""


def print_tables(tables: Iterable[Table]) -> None:
    for table in with_differences(tables):
        grid = table.grid()
        say(f"\n{table.title}")
        header = [*grid.header]
        for index, group in enumerate(grid.groups):
            first = grid.text_columns + index * grid.span
            header[first] = f"{group}\n{header[first]}"
        rows = ([f"*{cell}" if isinstance(cell, Best) else cell for cell in row] for row in grid.rows)
        print_table(header, rows, grid.text_columns)
        say("\n".join(table.notes).replace(BOLD_NOTE, BOLD_NOTE.replace("Bold", "*")))


def markdown(tables: Iterable[Table]) -> str:
    def text(words: str) -> str:
        # An underscore within a word is no markup, and most settings have one.
        escaped = re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(words))
        return f"**{escaped}**" if isinstance(words, Best) else escaped

    parts = []
    for table in with_differences(tables):
        grid = table.grid()
        rule = [":--" if index < grid.text_columns else "--:" for index in range(len(grid.header))]
        rows = [map(text, grid.full_header(": ")), rule, *(map(text, row) for row in grid.rows)]
        parts.append(f"## {text(table.title)}")
        parts.append("\n".join(f"| {' | '.join(row)} |" for row in rows))
        parts.append("\n".join(f"- {text(note)}" for note in table.notes))
    return "\n\n".join(parts) + "\n"


def latex(tables: Iterable[Table]) -> str:
    def text(words: str) -> str:
        escaped = printable(words).translate(_LATEX)
        return rf"\textbf{{{escaped}}}" if isinstance(words, Best) else escaped

    def row(cells: Sequence[str]) -> str:
        return " & ".join(map(text, cells)) + r" \\"

    lines, labels = [r"% Needs \usepackage{booktabs,graphicx}"], Counter[str]()
    for table in with_differences(tables):
        grid, label = table.grid(), re.sub(r"[^\w-]", "-", table.name, flags=re.ASCII)
        labels[label] += 1
        label += f":{labels[label]}" if labels[label] > 1 else ""
        lines += [
            "",
            r"\begin{table*}",
            r"\centering",
            rf"\caption{{{text(table.title)}}}\label{{tab:{label}}}\smallskip",
        ]
        lines += [r"\resizebox{\ifdim\width>\textwidth\textwidth\else\width\fi}{!}{%"]
        lines += [rf"\begin{{tabular}}{{{('l' * grid.text_columns).ljust(len(grid.header), 'r')}}}"]
        lines.append(r"\toprule")
        if grid.groups:
            spans = (rf"\multicolumn{{{grid.span}}}{{c}}{{{text(group)}}}" for group in grid.groups)
            lines.append("& " * grid.text_columns + " & ".join(spans) + r" \\")
        lines += [row(grid.header), r"\midrule"]
        for index, block in enumerate(grid.blocks):
            lines += [*([r"\addlinespace"] if index and len(grid.rows) > len(grid.blocks) else []), *map(row, block)]
        lines += [r"\bottomrule", r"\end{tabular}}"]
        lines += [rf"\par\smallskip{{\footnotesize\raggedright {text(' '.join(table.notes))}\par}}", r"\end{table*}"]
    return "\n".join(lines) + "\n"


def write_table_csv(path: Path, tables: Iterable[Table]) -> None:
    """A row for each figure, unrounded. `table` numbers them, since one experiment may have several."""
    rows: list[list[Any]] = [_CSV_HEADER.split()]
    for number, table in enumerate(tables, 1):
        for line in table.lines:
            for column in table.columns:
                start = [number, table.name, ", ".join(filter(None, line.labels)), column]
                cells = [(m, cell) for m in table.measures if (cell := line.cells.get((column, m)))]
                figures: list[list[Any]] = [
                    [m, cell.mean, cell.error, "" if cell.quoted else len(cell.values)] for m, cell in cells
                ]
                if not line.quoted and all(cell.quoted for _, cell in cells):
                    figures.append(["overall", None, None, 0])
                rows += [[*start, *each, line.pretrained, *_standing(line, (column, each[0]))] for each in figures]
    write_csv(path, rows)


def _standing(line: Line, key: Key) -> list[Any]:
    validation = (line.validation.mean, line.validation.error) if line.validation else (None, None)
    gap = line.differences.get(key)
    compared = (line.baseline, gap.mean, *(gap.interval or (None, None)), len(gap.values)) if gap else (None,) * 5
    return [*validation, *compared, int(key in line.best)]
