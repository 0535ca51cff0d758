"""The user's own data: `<root>/<domain>/<class>/[train|test/][<object>/]<files>`, or `<root>/<domain>/<class>.stl`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pointdg.data.benchmark import FileBenchmark
from pointdg.data.benchmarks.folder_layout import object_names, read_layout
from pointdg.data.benchmarks.folder_splits import mark_test_objects, split_of_folder
from pointdg.data.clouds import Clouds
from pointdg.data.copies import same_objects
from pointdg.data.listing import BadFiles, Listing
from pointdg.data.objects import is_foreign, is_mesh, is_readable, is_stack, visible_entries, walk
from pointdg.data.readers import SUFFIXES
from pointdg.errors import UserError, require_choice


class Folder(FileBenchmark):
    """Besides "train" and "test" there is the split "all".

    Args:
        ignore: Patterns such as `*_pose.txt`, of files and folders to leave out.
        subfolders: `objects` if a folder within a class holds the files of one object, or else `collections`.
        **settings: Those of `Benchmark`.

    Example:
        clouds = Folder(root="parts", num_points=1024, up={"scans": "y"}).load("scans", "all")
    """

    splits = ("train", "test", "all")

    def __init__(self, *, ignore: Sequence[str] | str = (), subfolders: str = "objects", **settings: Any) -> None:
        super().__init__(**settings)
        require_choice("benchmark.subfolders", subfolders, ["objects", "collections"])
        self.ignore = [ignore] if isinstance(ignore, str) else [*map(str, ignore or ())]
        self.subfolders = subfolders

    @property
    def domains(self) -> list[str]:
        if not self.root.is_dir():
            raise UserError(f"There is no folder {self.root}. Set data.root to the one that holds your domains.")
        splits = self._root_splits()
        found = [path.name for path in self._folders() if path.name not in splits and _has_classes(path)]
        if splits and self.root.name in found:
            raise UserError(f"{self.root} has splits of its own and a domain of its own name. Rename the latter.")
        found += [self.root.name] if any(_has_classes(self.root / split) for split in splits) else []
        if not found:
            raise UserError(
                f"{self.root} holds no domain. Expected <root>/<domain>/<class>/<files>, with files in "
                f"{', '.join(SUFFIXES)}. If the class folders lie directly in it, move them into one new "
                "folder there, such as 'cad'."
            )
        return found

    def unusable(self) -> dict[str, str]:
        used = {*self.domains, *self._root_splits()}
        return {
            path.name: "it has no class folder with a mesh or a cloud"
            for path in self._folders()
            if path.name not in used and any(walk(path))
        }

    def listing(self, domain: str, split: str = "all", sources: Sequence[str] = ()) -> Listing:
        """Every file, whatever the split: which are copies of each other shows only once they are read."""
        splits = self._root_splits() if domain == self.root.name else []
        folder = self.root if splits else self.root / domain
        return read_layout(folder, domain, self.up_of(domain), splits, self.ignore, self.subfolders == "objects")

    def has_split(self, domain: str, split: str) -> bool:
        self.check(domain, split)
        return bool(self._everything(domain).in_split(split).any())

    def load(self, domain: str, split: str, sources: Sequence[str] = ()) -> Clouds:
        self.check(domain, split)
        try:
            clouds = self._everything(domain)
        except BadFiles as error:
            # The run is lost anyway, so go on and name every bad file, rather than one domain's at each attempt.
            raise BadFiles([*error.problems, *self._problems_beside(domain)]) from None
        members = clouds.in_split(split)
        if not members.any():
            raise self._empty(domain, split)
        return clouds.where(members)

    def usable(self, domain: str) -> tuple[Clouds | None, list[str]]:
        """The objects that can be read, and what is wrong with the rest."""
        try:
            return self._everything(domain), []
        except BadFiles as error:
            listing, problems = self.listing(domain), error.problems
        causes = {problem[:end] for problem in problems for end in range(len(problem)) if problem.startswith(": ", end)}
        good = replace(listing, items=[item for item in listing.items if item.name not in causes], problems=[])
        return self._everything(domain, replace(good, variant="usable")) if good.items else None, problems

    def _everything(self, domain: str, listing: Listing | None = None) -> Clouds:
        listing = listing or self.listing(domain)
        clouds = self._load_listed(listing, domain, "all")
        groups = same_objects(object_names(listing.items), clouds.signatures)
        sides, in_test = np.array([item.side for item in listing.items]), mark_test_objects(listing.items, groups)
        return replace(clouds, groups=groups, sides=sides, in_test=in_test)

    def _problems_beside(self, domain: str) -> list[str]:
        problems = []
        for other in self.domains:
            try:
                if other != domain:
                    self._everything(other)
            except BadFiles as error:
                problems += error.problems
        return problems

    def _folders(self) -> list[Path]:
        """Not the cache, nor runs, whose CSV files would pass for clouds."""
        folders = [Path(entry.path) for entry in visible_entries(self.root) if entry.is_dir()]
        return [
            path
            for path in folders
            if path.resolve() != self.cache_dir.resolve()
            and path.name not in ("lost+found", *self.ignore)
            and not _holds_runs(path)
        ]

    def _root_splits(self) -> list[str]:
        """The folders of `<root>/{train,test}/<class>`, which are one domain under the root's name."""
        names = [path.name for path in self._folders() if split_of_folder(path.name)]
        return names if len({*map(split_of_folder, names)}) > 1 else []


def _holds_runs(folder: Path) -> bool:
    """Whether it is a run's folder, or has nothing in it but runs and their report."""

    def is_run(place: Path) -> bool:
        return (place / ".lock").exists() and (place / "config.yaml").exists()

    inner = (path for path in folder.glob("[!.]*/") if path.name != "report")
    return is_run(folder) or (is_run(next(inner, folder)) and all(map(is_run, inner)))


def _has_classes(folder: Path) -> bool:
    try:
        return any(
            is_stack(parts[-1])
            or (len(parts) == 1 and is_mesh(folder / parts[0]))
            or (
                any(name.lower() == "valid" or not split_of_folder(name) for name in parts[:-1])
                and (is_readable(folder, parts) or is_foreign(parts[-1]))
            )
            for parts in walk(folder)
        )
    except UserError:
        return True  # Loading it will say what cannot be listed.
