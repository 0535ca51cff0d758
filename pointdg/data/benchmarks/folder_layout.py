"""Work out the class, the named split and the physical object of every file in one of the user's own domains."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

from pointdg.data.benchmarks.folder_splits import (
    apply_split_lists,
    is_split_list,
    settle_validation,
    split_in_name,
    split_of_folder,
)
from pointdg.data.benchmarks.folder_stacks import stack_items, variant_problems
from pointdg.data.clouds import class_key
from pointdg.data.listing import Item, Listing
from pointdg.data.objects import is_foreign, is_mesh, is_note, is_readable, is_stack, walk
from pointdg.data.readers import READERS, naming
from pointdg.errors import UserError

Parts = tuple[str, ...]

_COMPANIONS = re.compile(
    r".*\.(bak|bmp|docx?|exr|gif|html?|ini|ipynb|jpe?g|json|log|md|mp4|mtl|odt|pdf|png|prj|py|sh|svg|tga|tiff?|toml"
    r"|webp|xlsx?|xml|ya?ml)"
)
# Folders that sort files by their form, and endings that tell a part's forms apart.
_FORMS = r"mesh(es)?|(point[ _-]?)?clouds?|points|pcs?|sampled|" + "|".join(suffix[1:] for suffix in READERS)
_KINDS, _FORM_ENDING = re.compile(_FORMS), re.compile(rf"[ ._-]({_FORMS})$", re.IGNORECASE)
_IGNORE = "or leave it out with benchmark.ignore=['{}']"


class Place(NamedTuple):
    """What the folders above a file say. `inner` are those that name neither its class nor its split."""

    class_name: str
    side: str
    inner: Parts


def read_layout(
    folder: Path, name: str, up: str, only: Sequence[str] = (), ignore: Sequence[str] = (), by_subfolder: bool = True
) -> Listing:
    """The domain `name`: all of `folder`, or `only` these of its subfolders, less what matches `ignore`."""
    files = [(top, *parts) for top in only for parts in walk(folder / top)] if only else [*walk(folder)]
    listing, left_out = Listing(()), defaultdict(list)
    prefix = "" if only else f"{name}/"

    def ignored(parts: Parts) -> bool:
        return any(fnmatch(text, pattern) for pattern in ignore for text in (*parts, prefix + "/".join(parts)))

    left_out["that match benchmark.ignore"] = [prefix + "/".join(parts) for parts in files if ignored(parts)]
    files = [parts for parts in files if not is_note(parts[-1]) and not ignored(parts)]
    readable = {parts for parts in files if is_readable(folder, parts)}
    places = _places(files, readable, prefix, listing.problems, by_subfolder)
    stems = {(*parts[:-1], parts[-1].rpartition(".")[0]) for parts in readable}
    # Each mesh is a class only where nothing else says what the classes are.
    loose_meshes = not any(places[parts[:-1]].class_name or is_stack(parts[-1]) for parts in readable)
    lists = [folder / parts[0] for parts in files if len(parts) == 1 and is_split_list(parts[0])]
    for parts in files:
        place, inner, (stem, _, suffix) = places[parts[:-1]], "/".join(parts), parts[-1].rpartition(".")
        if loose_meshes and len(parts) == 1 and is_mesh(folder / inner):
            place = place._replace(class_name=unicodedata.normalize("NFC", stem))
        thing = "/".join([place.side, place.class_name, place.inner[0] if place.inner else f"{stem}."])
        item = Item(f"{folder}/{inner}", prefix + inner, place.class_name, up, None, place.side, thing)
        if is_stack(inner):
            try:
                with naming(item.name):
                    listing.items += stack_items(item, folder, one_thing=bool(place.inner))
            except UserError as error:
                listing.problems.append(str(error))
        elif not place.class_name:
            left_out["outside any class folder"] += [] if Path(item.path) in lists else [item.name]
        elif parts in readable:
            listing.items.append(item)
        elif (*parts[:-1], stem) in stems or _COMPANIONS.fullmatch(parts[-1].lower()):
            left_out[f"of type .{suffix.lower()}"].append(item.name)
        else:
            kind = "its format can't be read" if is_foreign(parts[-1]) else "its type is unknown"
            fix = _IGNORE.format(f"*.{suffix}" if stem else parts[-1])
            listing.problems.append(f"{item.name}: {kind}. Convert it to one of {', '.join(READERS)}, {fix}")

    listing.problems += variant_problems(listing.items)
    left_out["that no list of a split names"] = apply_split_lists(listing, lists)
    settle_validation(listing, name)
    listing.classes = tuple(sorted({item.class_name for item in listing.items}, key=_numbers_in_order))
    listing.problems += [] if listing.problems else _class_problems(listing.classes, [*places.values()], prefix)
    listing.notes += [
        f"{len(names)} file(s) {cause} left out, such as {names[0]}" for cause, names in left_out.items() if names
    ]
    return listing


def _places(
    files: Sequence[Parts], readable: set[Parts], prefix: str, problems: list[str], by_subfolder: bool
) -> dict[Parts, Place]:
    splits = _split_folders(files, readable, prefix, problems)
    places = {}
    for folders in dict.fromkeys(parts[:-1] for parts in files):
        side, below = (split_of_folder(folders[0]), folders[1:]) if {*folders[:1]} & splits else ("", folders)
        side = side or next(filter(None, map(split_of_folder, below[1:])), "")
        inner = [name for name in below[1:] if not (split_of_folder(name) or _KINDS.fullmatch(name.lower()))]
        # macOS writes accents as separate characters.
        class_name = unicodedata.normalize("NFC", below[0]) if below else ""
        places[folders] = Place(class_name, side, tuple(inner) if by_subfolder else ())

    # A level at which every class has just one folder, such as meshes/, tells no two objects apart.
    used = {parts[:-1] for parts in readable if places[parts[:-1]].class_name}
    while used and all(places[folders].inner for folders in used):
        firsts = {(*places[folders][:2], places[folders].inner[0]) for folders in used}
        if len(firsts) > len({first[:2] for first in firsts}):
            break
        places = {folders: place._replace(inner=place.inner[1:]) for folders, place in places.items()}
    return places


def _split_folders(files: Sequence[Parts], readable: set[Parts], prefix: str, problems: list[str]) -> set[str]:
    """The domain's own folders that are splits. One that is named like a split may be a class: valid, or train."""
    children: dict[str, set[str]] = defaultdict(set)
    for parts in files:
        if len(parts) > 1 and not is_stack(parts[-1]) and (parts in readable or is_foreign(parts[-1])):
            children[parts[0]].add(parts[1] if len(parts) > 2 else "")
    named = {parts[0] for parts in files if len(parts) > 1 and split_of_folder(parts[0])}
    classes, splits = children.keys() - named, set()
    for name in sorted(named):
        if children[name] and all(map(split_of_folder, children[name])) and classes:
            continue
        if named == {name} and name.lower() == "valid" and "" in children[name]:
            continue
        if not (classes and children[name]) or children[name] & classes:
            splits.add(name)
        elif len(named) > 1 or name.lower() not in ("valid", "train"):
            problems.append(
                f"{prefix}{name}: it lies beside class folders, and could be a class or a split. If it is a class, "
                f"rename it. If it is a split, sort its files into {name}/<class>/, {_IGNORE.format(name)}"
            )
    return splits


def _class_problems(classes: Sequence[str], places: Sequence[Place], prefix: str) -> list[str]:
    spellings = defaultdict(list)
    for name in classes:
        spellings[class_key(name)].append(name)
    problems = [
        f"{prefix}{names[0]}: {names[1]} is the same name, spelled another way. Merge the two, or rename one"
        for names in spellings.values()
        if len(names) > 1
    ]
    if {"train", "test"} <= {*map(split_in_name, classes)} and len(classes) <= 3:
        problems.append(f"{prefix}{classes[0]}: {', '.join(classes)} look like splits. Name them train, val and test")
    return problems + [
        f"{prefix}{name}: this class has files, but no mesh or cloud among them. Convert them, {_IGNORE.format(name)}"
        for name in sorted({place.class_name for place in places} - {"", *classes})
    ]


def object_names(items: Sequence[Item]) -> list[list[str]]:
    """Each item's `thing`, and the bare name that it shares with other forms of its part, wherever they lie.

    A name that recurs in one format, such as model.stl in each object's folder, says nothing.
    """
    forms = defaultdict(list)
    for item in items:
        stem, _, suffix = item.name.rpartition("/")[2].rpartition(".")
        forms[f"{item.side}//{item.class_name}//{_FORM_ENDING.sub('', stem)}//{item.row}"].append(
            (item, suffix.lower())
        )
    shared = {
        item: name
        for name, twins in forms.items()
        if len({suffix for _, suffix in twins}) == len(twins) > 1
        for item, _ in twins
    }
    return [[item.thing, shared[item]] if item in shared else [item.thing] for item in items]


def _numbers_in_order(name: str) -> tuple[int, str]:
    return (int(name), name) if name.isdecimal() else (-1, name)
