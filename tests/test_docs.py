"""Runs the pages that users follow step by step, and checks every link."""

import re
import shlex
from pathlib import Path

import pytest

from pointdg.cli import main
from pointdg.runs import read_metrics, read_results

ROOT = Path(__file__).parents[1]


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Saves each block that follows "In `file`:", runs the other Python and bash blocks, and returns their names."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)

    def run(page):
        names = {}
        blocks = re.findall(r"(?:In `(\S+)`:\n\n)?```(\w+)\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
        for file, language, code in blocks:
            if file:
                Path(file).parent.mkdir(parents=True, exist_ok=True)
                Path(file).write_text(code)
            elif language == "python":
                exec(code, names)
            elif language == "bash":
                for line in code.splitlines():
                    main(shlex.split(line.removeprefix("pointdg")))
        return names

    return run


def test_the_tutorial_ends_in_the_right_onnx_prediction(follow):
    assert follow("tutorial.md")["answer"] == "bolt_m16"
    assert read_results(Path("model"))["accuracy"]["scans"]["overall"] >= 75


def test_the_extension_examples_train(follow):
    encoder = follow("extending.md")["encoder"]
    assert read_metrics(Path("coral"))[0]["coral"] > 0
    assert read_results(Path("pdg"))["config"]["backbone"]["_target_"] == "ringnet.RingNet"
    assert read_results(Path("blob"))["accuracy"]["lab"]["count"] == 4
    assert all(parameter.grad.isfinite().all() for parameter in encoder.parameters())


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
