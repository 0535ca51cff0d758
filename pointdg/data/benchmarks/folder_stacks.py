"""HDF5 files of many objects in one of the user's own domains."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from pointdg.data.benchmarks.folder_splits import split_in_name
from pointdg.data.listing import Item
from pointdg.data.readers.stacks import Stack
from pointdg.errors import UserError

CLASS_NAME_FILES = ("shape_names.txt", "classes.txt")


def stack_items(file: Item, domain_folder: Path, one_thing: bool) -> list[Item]:
    """An item for each row. Unless the file lies in the folder of `one_thing`, each is an object of its own."""
    with Stack(file.path) as stack:
        labels, rows = stack.labels(), stack.rows
    if file.class_name:
        if labels and len(set(labels)) > 1:
            raise UserError(f"it has several classes but lies in a class folder. Move it to {domain_folder}")
        classes = [file.class_name] * rows
    elif labels is None:
        raise UserError("it has no dataset 'label'. Add one, or move the file into a class folder")
    else:
        classes = _label_names(labels, domain_folder)
    side = file.side or split_in_name(Path(file.path).name)
    return [
        Item(file.path, f"{file.name}#{row}", name, file.up, row, side, file.thing + ("" if one_thing else f"#{row}"))
        for row, name in enumerate(classes)
    ]


def _label_names(labels: list[int], folder: Path) -> list[str]:
    for file in CLASS_NAME_FILES:
        if (folder / file).is_file():
            names = [line.strip() for line in (folder / file).read_text("utf-8-sig").strip().splitlines()]
            if max(labels) >= len(names) or not all(names):
                raise UserError(f"{file} must name its labels 0 to {max(labels)}, one a line, with no blank line")
            return [names[label] for label in labels]
    return [str(label) for label in labels]


def variant_problems(items: Sequence[Item]) -> list[str]:
    """Numbered files are parts of one set. Those whose names extend another's, as ScanObjectNN's do, repeat it."""
    stems = sorted({item.name.rpartition(".")[0] for item in items if item.row == 1})
    families: dict[str, list[str]] = defaultdict(list)
    for stem in stems:
        plain = re.sub(r"[_-]augment[^/]*$", "", stem)
        families[next((other for other in families if re.match(rf"{re.escape(other)}[_-][a-zA-Z]", plain)), plain)] += [
            stem
        ]
    return [
        f"{family[1]}: by its name it holds the objects of {family[0]} again. Give each variant a domain of its own, "
        f"or leave it out with benchmark.ignore=['{family[1].rpartition('/')[2]}.*']"
        for family in families.values()
        if len({re.sub(r"\d+$", "", stem) for stem in family}) > 1
    ]
