"""`pointdg inspect`: what a folder of data holds, what is wrong with it, and a picture of it."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pointdg.data.batches import Objects
from pointdg.data.benchmarks.folder import Folder
from pointdg.data.clouds import Clouds, class_key
from pointdg.data.copies import originals
from pointdg.data.look_alikes import POINTS, TOLERANCE, look_alikes
from pointdg.data.units import radii_of, require_one_unit, require_size_of_class
from pointdg.errors import UserError, say
from pointdg.figures.plots import cloud_grid
from pointdg.files import write_bytes
from pointdg.report.plots import encoded, style
from pointdg.report.summary import print_table

COLUMNS = 10
ROWS_PER_DOMAIN = 2


def inspect_folder(benchmark: Folder, picture: Path, upright: bool = True) -> bool:
    """Read every object, print the findings and draw samples. True if there are problems."""
    benchmark.check(benchmark.domains[0], "all")
    found, problems = dict[str, Clouds](), []
    for domain in benchmark.domains:
        clouds, bad = benchmark.usable(domain)
        found |= {domain: clouds} if clouds else {}
        problems += bad
    spelled = {class_key(name): name for clouds in reversed(found.values()) for name in clouds.classes}
    keys = {domain: np.array([*map(class_key, clouds.classes)])[clouds.labels] for domain, clouds in found.items()}

    def counts(wanted: list[str]) -> list[str]:
        tests = (found[domain].in_test[np.isin(keys[domain], wanted)] for domain in found)
        return [f"{np.sum(~test)} / {np.sum(test)}" if len(test) else "–" for test in tests]

    rows = [[spelled[key], *counts([key])] for key in sorted(spelled)]
    print_table(["objects (train / test)", *found], [*rows, ["total", *counts([*spelled])]])
    notes = [f"{name}/ is not a domain: {reason}" for name, reason in benchmark.unusable().items()]
    notes += [f"{domain}: {note}" for domain in found for note in _notes(domain, found, keys, spelled)]
    if benchmark.keep_scale and found:
        notes += [f"{domain}: {note}" for domain in found for note in _look_alikes(benchmark, domain, found[domain])]
        problems += _unit_problems(found)
    elif single := [domain for domain, clouds in found.items() if _one_of_each(clouds)]:
        notes.append(f"{single[0]}: it has one object a class. If those are parts, inspect and train with recipe=parts")
    for title, lines in (("Notes", notes), ("Problems", problems)):
        say(
            "\n  ".join([f"{title}:", *(line.replace("\n", " ") for line in lines)])
            if lines
            else f"No {title.lower()}."
        )
    if found:
        shown = sorted(
            key for key, _ in Counter(k for each in keys.values() for k in np.unique(each)).most_common(COLUMNS)
        )
        samples = {
            domain + f"\nup={benchmark.up_of(domain)}" * upright + " " * row: [
                _nth(clouds, keys[domain] == key, row) for key in shown
            ]
            for domain, clouds in found.items()
            for row in range(min(ROWS_PER_DOMAIN, int(np.bincount(clouds.labels).max())))
        }
        # A scan that has its table would shrink all the others.
        radius = float(radii_of(_of_each_class(_fewest(found))[1]).max()) if benchmark.keep_scale else None
        with style():
            titles = [spelled[key][:20] for key in shown]
            write_bytes(picture, encoded(cloud_grid(samples, titles, floor=upright, radius=radius)))
        scale = f", to scale: a panel holds {2 * radius:.4g} mm" if radius else ""
        say(f"Samples are in {picture}{scale}.{' Every object should stand upright.' * upright}")
    return bool(problems)


def _one_of_each(clouds: Clouds) -> bool:
    return 1 < len(clouds) == len({*clouds.labels})


def _look_alikes(benchmark: Folder, domain: str, clouds: Clouds) -> Iterator[str]:
    if _one_of_each(clouds):
        dense = benchmark.with_points(POINTS).usable(domain)[0]
        for a, b, share in look_alikes(dense.points) if dense else ():
            first, second = (clouds.classes[clouds.labels[index]] for index in (a, b))
            reach = TOLERANCE * radii_of(clouds.read(np.array([a, b]))).max()
            yield f"a scan can hardly tell {first} from {second}: {share:.0%} of them coincides within {reach:.2g} mm"


def _fewest(found: dict[str, Clouds]) -> Clouds:
    """The domain with the fewest objects a class, which is taken for that of the meshes."""
    return min(found.values(), key=lambda clouds: len(clouds) / len({*clouds.labels}))


def _of_each_class(clouds: Clouds) -> tuple[list[str], np.ndarray]:
    labels, firsts = np.unique(clouds.labels, return_index=True)
    return [clouds.classes[label] for label in labels], clouds.read(firsts)


def _unit_problems(found: dict[str, Clouds]) -> Iterator[str]:
    classes, examples = _of_each_class(meshes := _fewest(found))
    radii = radii_of(examples).tolist()
    for domain, clouds in found.items():
        try:
            if clouds is meshes:
                require_one_unit(radii, classes)
            require_size_of_class(Objects.of([clouds], classes), radii, domain, f"'data.units={{{domain}:UNIT}}'")
        except UserError as error:
            yield str(error)


def _nth(clouds: Clouds, members: np.ndarray, number: int) -> np.ndarray | None:
    return clouds.read(np.flatnonzero(members)[number : number + 1])[0] if members.sum() > number else None


def _notes(
    domain: str, found: dict[str, Clouds], keys: dict[str, np.ndarray], spelled: dict[str, str]
) -> Iterator[str]:
    clouds, own = found[domain], keys[domain]
    yield from clouds.notes
    elsewhere = {key for other in found if other != domain for key in keys[other]}
    if elsewhere and (alone := sorted({*own} - elsewhere)):
        yield f"no other domain has a class spelled {', '.join(spelled[key] for key in alone)}"
    if _one_of_each(clouds):
        return
    if untested := sorted({*own} - {*own[clouds.in_test]}):
        yield f"no test objects of {', '.join(spelled[key] for key in untested)}"
    if (clouds.sides == "").any():
        yield "it has no split of its own. As a source it is split as shown, and as a target it is scored whole"
    if (things := len({*clouds.groups})) < len(clouds):
        yield f"its {len(clouds)} files show {things} objects, since copies, namesakes and a subfolder's files are one"
    if (mixed := np.flatnonzero(clouds.labels != clouds.labels[clouds.groups])).size:
        yield f"{len(mixed)} copies lie in another class, such as {clouds.names[mixed[0]]}"
    for other, theirs in found.items():
        training = np.flatnonzero(~theirs.in_test)
        copied = originals(clouds.signatures, theirs.signatures[training])
        if (copies := np.flatnonzero((copied >= 0) & (clouds.in_test | (other != domain)))).size:
            pair = f"{clouds.names[copies[0]]} and {theirs.names[training[copied[copies[0]]]]}"
            yield f"{len(copies)} copies of {other}'s training objects would not be scored, such as {pair}"
