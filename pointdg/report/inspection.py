"""`pointdg inspect`: what a folder of data holds, what is wrong with it, and a picture of it."""

import hashlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from rich.console import Console
from rich.table import Table
from rich.text import Text

from pointdg.data.benchmarks.folder import Folder
from pointdg.data.benchmarks.folder_layout import read_layout
from pointdg.data.importing import import_blocks
from pointdg.data.objects import is_readable, visible_entries
from pointdg.errors import UserError
from pointdg.files import atomic_path

COLUMNS = 10
ROWS_PER_DOMAIN = 2


@dataclass
class Survey:
    """One domain. `counts` is of usable objects, by (class, split)."""

    up: str
    counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    samples: dict[str, list[np.ndarray]] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def inspect_root(
    root: str | Path, output_png: str | Path, up: Mapping[str, str] | str | None = None, num_points: int = 1024
) -> bool:
    """Read every object below `root`, print the findings and draw samples. True if there are problems."""
    benchmark = Folder(root=root, num_points=num_points, up=up)
    domains = benchmark.domains
    benchmark.check(domains[0], "all")
    surveys = {domain: survey(benchmark, domain) for domain in domains}
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(_count_table(surveys))
    notes = [
        f"{entry.name}/ is not a domain: it has no class folder with a readable file"
        for entry in visible_entries(benchmark.root)
        if entry.is_dir() and entry.name not in domains
    ]
    notes += [note for found in surveys.values() for note in found.notes] + _class_notes(surveys)
    problems = [problem for found in surveys.values() for problem in found.problems]
    for title, lines in (("Notes", notes), ("Problems", problems)):
        console.print(f"{title}:" if lines else f"No {title.lower()}.", style="bold")
        for line in lines:
            console.print(f"  {_printable(line)}", soft_wrap=True)
    _draw(surveys, Path(output_png))
    console.print(f"Samples are in {output_png}. Every object should stand upright.", soft_wrap=True)
    return bool(problems)


def survey(benchmark: Folder, domain: str) -> Survey:
    found = Survey(benchmark.up_of(domain))
    layout = read_layout(benchmark.root / domain, found.up)
    found.problems += layout.problems
    found.notes += _skipped_notes(domain, layout.skipped)
    described = iter(zip(layout.items, layout.splits, strict=True))
    first_seen: dict[bytes, tuple[str, str]] = {}
    repeats = []
    for clouds, problems in import_blocks(layout.items, benchmark.num_points, f"Reading {domain}"):
        found.problems += problems
        for cloud, (item, split) in zip(clouds, described, strict=False):
            if np.isnan(cloud[0, 0]):
                continue
            found.counts[item.class_name, split] += 1
            samples = found.samples.setdefault(item.class_name, [])
            if len(samples) < COLUMNS:
                samples.append(cloud.copy())
            name, other_split = first_seen.setdefault(hashlib.sha256(cloud).digest(), (item.name, split))
            if other_split != split:
                repeats.append(f"{name} and {item.name}")
    if repeats:
        found.notes.append(
            f"{domain}: {len(repeats)} object(s) are in both train and test, which flatters its score, "
            f"such as {repeats[0]}"
        )
    return found


def _skipped_notes(domain: str, skipped: list[str]) -> list[str]:
    by_cause: dict[str, list[str]] = {}
    for name in skipped:
        path = Path(name)
        cause = "outside any class folder" if is_readable(path.name) else f"of type {path.suffix.lower() or 'none'}"
        by_cause.setdefault(cause, []).append(name)
    return [f"{domain}: {len(names)} file(s) {cause} left out, such as {names[0]}" for cause, names in by_cause.items()]


def _class_notes(surveys: dict[str, Survey]) -> list[str]:
    notes = []
    for domain, found in surveys.items():
        elsewhere = {name for other in surveys.values() if other is not found for name in other.samples}
        alone = [name for name in found.samples if name not in elsewhere]
        if elsewhere and alone:
            notes.append(f"{domain}: no other domain has a class spelled {', '.join(alone)}")
        untested = [name for name in found.samples if not found.counts[name, "test"]]
        if untested:
            notes.append(f"{domain}: no test objects of {', '.join(untested)}")
    return notes


def _classes(surveys: dict[str, Survey]) -> list[str]:
    return sorted({name for found in surveys.values() for name in found.samples})


def _count_table(surveys: dict[str, Survey]) -> Table:
    table = Table("class", title="Objects (train / test)")
    for domain in surveys:
        table.add_column(Text(_printable(domain)), justify="right", overflow="fold")

    def add_row(title: str, classes: list[str]) -> None:
        totals = [
            [sum(found.counts[name, split] for name in classes) for split in ("train", "test")]
            for found in surveys.values()
        ]
        table.add_row(
            Text(_printable(title)), *(f"{train} / {test}" if train + test else "–" for train, test in totals)
        )

    for name in _classes(surveys):
        add_row(name, [name])
    table.add_section()
    add_row("total", _classes(surveys))
    return table


def _draw(surveys: dict[str, Survey], path: Path) -> None:
    """A band for each domain. A column shows the same class in every band, where the domain has it."""
    in_domains = Counter(name for found in surveys.values() for name in found.samples)
    shown = sorted(name for name, _ in in_domains.most_common(COLUMNS)) or [""]
    shown *= max(1, 6 // len(shown))
    figure = Figure(figsize=(1.5 * len(shown), (1.6 * ROWS_PER_DOMAIN + 0.4) * len(surveys)))
    bands = figure.subfigures(len(surveys), squeeze=False)[:, 0]
    for band, (domain, found) in zip(bands, surveys.items(), strict=True):
        band.suptitle(f"{_printable(domain)}, read with up={found.up}", fontweight="bold", parse_math=False)
        grid = band.subplots(ROWS_PER_DOMAIN, len(shown), squeeze=False)
        band.subplots_adjust(left=0.01, right=0.99, bottom=0.02, top=0.85, wspace=0.03, hspace=0.03)
        remaining = {name: list(clouds) for name, clouds in found.samples.items()}
        own = shown if remaining.keys() & set(shown) else list(remaining)
        for row, cells in enumerate(grid):
            for axes in cells:
                axes.set_axis_off()
            for axes, name in zip(cells, own, strict=False):
                if remaining.get(name):
                    _draw_cloud(axes, remaining[name].pop(0))
                    axes.set_title("" if row else _printable(name)[:20], fontsize=9, pad=0, parse_math=False)
    try:
        with atomic_path(path) as scratch:
            figure.savefig(scratch, format="png", dpi=100)
    except OSError as error:
        raise UserError(f"Cannot write the picture {path}: {error.strerror}.") from error


def _draw_cloud(axes: Axes, cloud: np.ndarray) -> None:
    """From a little above, standing on a floor and coloured by height."""
    turn, tilt = np.radians([30, 18])
    right = np.array([np.cos(turn), np.sin(turn), 0])
    away = np.array([-np.sin(turn) * np.cos(tilt), np.cos(turn) * np.cos(tilt), -np.sin(tilt)])
    screen = np.column_stack([right, np.cross(right, away)])
    floor = np.array(
        [[x, y, cloud[:, 2].min()] for x, y in ((-0.75, -0.75), (0.75, -0.75), (0.75, 0.75), (-0.75, 0.75))]
    )
    axes.fill(*(floor @ screen).T, color="0.88", zorder=0)
    cloud = cloud[np.argsort(-cloud @ away)]
    across, upward = (cloud @ screen).T
    axes.scatter(across, upward, c=cloud[:, 2], s=2, cmap="viridis", linewidths=0)
    axes.set(xlim=(-1.1, 1.1), ylim=(-1.3, 1.05), aspect="equal")


def _printable(text: str) -> str:
    """File names may hold control characters, or bytes that are not text."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
