"""The splits of one of the user's own domains: named by words or lists, or else drawn."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pointdg.data.listing import Item, Listing
from pointdg.data.readers import SUFFIXES
from pointdg.data.readers.lines import open_text

TEST_SHARE = 0.2
SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("test", "testing"), "test"),
    **dict.fromkeys(("val", "valid", "validation", "eval", "evaluation"), "val"),
}


def split_of_folder(name: str) -> str:
    """The split that a folder's name means, as train and Training set do, or else ""."""
    return SPLIT_WORDS.get(re.sub(r"[ _-]?(set|data|split|files)$", "", name.lower()), "")


def split_in_name(file_name: str) -> str:
    words = re.findall("[a-z]+", file_name.lower())
    return next((SPLIT_WORDS[word] for word in words if word in SPLIT_WORDS), "")


def is_split_list(file_name: str) -> bool:
    return file_name.lower().endswith(".txt") and bool(split_in_name(file_name))


def apply_split_lists(listing: Listing, lists: Sequence[Path]) -> list[str]:
    """Give the items with no split the one that a list names. Those in no list are dropped, and returned by name.

    Of several sets of lists, as ModelNet40 ships ModelNet10's too, the one that covers most files counts.
    """
    loose = {index: _spellings(item.name) for index, item in enumerate(listing.items) if lists and not item.side}
    sets: dict[str, dict[int, set[str]]] = defaultdict(lambda: defaultdict(set))
    for path in lists:
        with open_text(path) as file:
            entries = {_without_suffix(line.strip().replace("\\", "/").removeprefix("./")) for line in file}
        family = re.sub("[a-z]+", lambda word: "*" if word[0] in SPLIT_WORDS else word[0], path.name.lower())
        found = [index for index, spellings in loose.items() if spellings & entries]
        for index in found:
            sets[family][index].add(split_in_name(path.name))
        if loose and not found:
            listing.notes.append(f"{path.name} names none of the files, and is not used")
    if not sets:
        return []
    family, sides = max(sets.items(), key=lambda pair: len(pair[1]))
    for other, theirs in sets.items():
        if len(theirs) == len(sides) and theirs != sides:
            listing.problems.append(f"{family}: {other} splits the files another way. Remove one set of lists")
    for index, named in sides.items():
        if len(named) > 1:
            listing.problems.append(f"{listing.items[index].name}: {family} list it twice. Keep it in one list")
        listing.items[index] = listing.items[index]._replace(side=min(named))
    # A list of the test objects alone leaves the rest to train on.
    rest = "" if any("train" in named for named in sides.values()) else "train"
    items = [item._replace(side=item.side or rest) for item in listing.items]
    listing.items = [item for item in items if item.side]
    return [item.name for item in items if not item.side]


def _without_suffix(name: str) -> str:
    return name.rpartition(".")[0] if name.lower().endswith(SUFFIXES) else name


def _spellings(name: str) -> set[str]:
    """A list may name a file by any tail of its path."""
    parts = _without_suffix(name).split("/")
    return {"/".join(parts[start:]) for start in range(len(parts))}


def settle_validation(listing: Listing, domain: str) -> None:
    """With no test split, val is the test split. Beside one that is nearly empty, nothing says which is meant."""
    val, test = ([item for item in listing.items if item.side == side] for side in ("val", "test"))
    missing = sorted({item.class_name for item in val} - {item.class_name for item in test})
    if not test:
        listing.items = [item._replace(side="test") if item.side == "val" else item for item in listing.items]
    elif missing or 5 * len(test) < len(val):
        lacks = f", and none of {', '.join(missing)}" if missing else ""
        listing.problems.append(
            f"{domain}: its val split has {len(val)} objects, but its test split, which alone is scored, has "
            f"{len(test)}{lacks}. Move val's objects into test, or test's into val"
        )


def mark_test_objects(items: Sequence[Item], groups: np.ndarray) -> np.ndarray:
    """Each group with no named split draws its side from a name, so that adding files does not move the others.

    A copy of a file with a named split goes to that side.
    """
    named: dict[int, bool] = {}
    draws: dict[str, dict[int, float]] = defaultdict(dict)
    for item, group in zip(items, groups.tolist(), strict=True):
        if item.side:
            named[group] = named.get(group, True) and item.side == "test"
    for group in np.unique(groups).tolist():
        if group not in named:
            draws[items[group].class_name][group] = _draw(items[group])
    for of_class in draws.values():
        lowest, highest = min(of_class.values()), max(of_class.values())
        # Even the smallest class keeps one object to train on and then one to test.
        named |= {group: draw != highest and (draw < TEST_SHARE or draw == lowest) for group, draw in of_class.items()}
    return np.array([item.side == "test" if item.side else named[g] for item, g in zip(items, groups, strict=True)])


def _draw(item: Item) -> float:
    name, _, row = item.thing.removeprefix("/").rpartition(".#") if item.row is not None else ("", "", "")
    key = (name, int(row)) if name else (item.thing.removeprefix("/").removesuffix("."), None)
    return int.from_bytes(hashlib.sha256(ascii(key).encode()).digest()[:6]) / 2**48
