"""Work out the class and the split of every file in one of the user's own domains."""

import hashlib
import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from pointdg.data.listing import Item
from pointdg.data.objects import is_readable, is_stack, walk
from pointdg.data.readers import naming
from pointdg.data.readers.stacks import Stack
from pointdg.errors import UserError

TEST_SHARE = 0.2
SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("test", "testing"), "test"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
}
CLASS_NAME_FILES = ("shape_names.txt", "classes.txt")


@dataclass
class Layout:
    """`splits[i]` is "train" or "test" for `items[i]`. `skipped` are the files that hold no object of a class."""

    items: list[Item] = field(default_factory=list)
    splits: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)


def class_and_split(folders: tuple[str, ...]) -> tuple[str, str]:
    """From the folders between a domain and a file, in either order. Each is "" if they do not say."""
    splits = [SPLIT_WORDS[name.lower()] for name in folders if name.lower() in SPLIT_WORDS]
    if len(folders) > 1 and folders[0].lower() == "train" and folders[1].lower() in SPLIT_WORDS:
        return folders[0], splits[1]  # The vehicle.
    others = [name for name in folders if name.lower() not in SPLIT_WORDS]
    # macOS writes accents as separate characters, and classes are matched by name.
    return unicodedata.normalize("NFC", others[0]) if others else "", splits[0] if splits else ""


def read_layout(folder: Path, up: str) -> Layout:
    layout = Layout()
    places: dict[tuple[str, ...], tuple[str, str]] = {}
    for parts in walk(folder):
        inner = "/".join(parts)
        if parts[:-1] not in places:
            places[parts[:-1]] = class_and_split(parts[:-1])
        class_name, split = places[parts[:-1]]
        item = Item(f"{folder}/{inner}", f"{folder.name}/{inner}", class_name, up)
        if is_stack(inner):
            try:
                with naming(item.name):
                    rows = _stack_rows(item, folder)
                layout.items += rows
                layout.splits += [split or _split_in_name(parts[-1])] * len(rows)
            except UserError as error:
                layout.problems.append(str(error))
        elif class_name and is_readable(parts[-1]):
            layout.items.append(item)
            layout.splits.append(split)
        else:
            layout.skipped.append(item.name)
    validation = "train" if "test" in layout.splits else "test"
    layout.splits = [validation if split == "val" else split for split in layout.splits]
    _draw_missing_splits(layout)
    return layout


def _split_in_name(file_name: str) -> str:
    words = re.findall("[a-z]+", file_name.lower())
    return next((SPLIT_WORDS[word] for word in words if word in SPLIT_WORDS), "")


def _stack_rows(file: Item, domain_folder: Path) -> list[Item]:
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
    return [file._replace(name=f"{file.name}#{row}", class_name=name, row=row) for row, name in enumerate(classes)]


def _label_names(labels: list[int], folder: Path) -> list[str]:
    for file in CLASS_NAME_FILES:
        if (folder / file).is_file():
            names = [line.strip() for line in (folder / file).read_text("utf-8-sig").strip().splitlines()]
            if max(labels) >= len(names) or not all(names):
                raise UserError(f"{file} must name its labels 0 to {max(labels)}, one a line, with no blank line")
            return [names[label] for label in labels]
    return [str(label) for label in labels]


def _draw_missing_splits(layout: Layout) -> None:
    """Each object draws its side from its own name, so that adding files does not move the others.

    The name counts without its domain and extension: one part saved in two formats stays on one side.
    """
    draws: dict[str, dict[int, float]] = defaultdict(dict)
    for index, (item, split) in enumerate(zip(layout.items, layout.splits, strict=True)):
        if not split:
            stem = item.name.partition("/")[2].rpartition(".")[0]
            digest = hashlib.sha256(ascii((stem, item.row)).encode()).digest()
            draws[item.class_name][index] = int.from_bytes(digest[:6]) / 2**48
    for of_class in draws.values():
        lowest, highest = min(of_class.values()), max(of_class.values())
        for index, draw in of_class.items():
            # Even the smallest class keeps one object to train on and then one to test.
            is_test = draw != highest and (draw < TEST_SHARE or draw == lowest)
            layout.splits[index] = "test" if is_test else "train"
