import csv
import re
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from pointdg.report.formats import latex, markdown, print_tables, write_table_csv
from pointdg.report.page import page
from pointdg.report.table import Cell, Confusion, Line, Table

NAME = r"=1+1 <b>x</b> | *a* _b_ [c](d) [red] $\frac{ & 5% #"


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data.strip())


@pytest.fixture(params=[1, 4], ids=["side by side", "stacked"])
def table(request):
    columns = [NAME, *"abc"][: request.param]
    cells = {(NAME, "overall"): Cell((50, 54)), (NAME, "class mean"): Cell((40, 40))}
    lines = [Line((NAME,), cells), Line(("missing",), {})]
    return Table(
        "t", NAME, ["Method"], columns, lines, [NAME], [], [Confusion(NAME, NAME, [NAME, "b"], [[1, 3], [0, 0]])]
    )


def test_the_terminal_shows_names_as_they_are(table, capsys):
    print_tables([table])
    printed = capsys.readouterr().out
    assert printed.count(NAME) == 4 and "52.0 ± 2.0" in printed


def test_markdown_renders_names_as_text(table):
    rendered = Page(MarkdownIt().enable("table").render(markdown([table])))
    assert {tag for tag, _ in rendered.tags} == {"h2", "table", "thead", "tbody", "tr", "th", "td", "ul", "li"}
    assert rendered.texts.count(NAME) >= 3 and {"52.0 ± 2.0", "–"} < {*rendered.texts}


def test_latex_escapes_names_and_every_row_has_every_column(table):
    text = latex([table])
    assert r"52.0 $\pm$ 2.0" in text and r"\$\textbackslash{}frac\{ \& 5\% \#" in text and text.isascii()
    rows = [row for row in text.splitlines() if row.endswith(r"\\") and "multicolumn" not in row]
    assert {len(re.findall(r"(?<!\\)&", row)) + 1 for row in rows} == {len(table.grid().header)}


def test_csv_has_unrounded_figures_missing_cells_and_no_formulas(table, tmp_path):
    write_table_csv(tmp_path / "t.csv", [table])
    with (tmp_path / "t.csv").open(encoding="utf-8") as file:
        first, *_, last = csv.DictReader(file)
    assert (first["row"], float(first["mean"]), float(first["standard_error"])) == (f"'{NAME}", 52, pytest.approx(2))
    assert (last["row"], last["mean"], last["seeds"]) == ("missing", "", "0")


def test_the_page_is_self_contained_and_shows_names_as_text(table):
    parsed = Page(page([table], {}))
    assert not {"b", "script", "link"} & {tag for tag, _ in parsed.tags}
    links = [attributes[key] for _, attributes in parsed.tags for key in ("src", "href") if key in attributes]
    assert all(link.startswith(("#", "data:image/png")) for link in links) and any("png" in link for link in links)
    assert {NAME, "52.0 ± 2.0", "1", "3"} < {*parsed.texts}
