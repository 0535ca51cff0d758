"""The user's own data: `<root>/<domain>/<class>/[train|test/]<files>`."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path

from pointdg.data.benchmark import FileBenchmark
from pointdg.data.benchmarks.folder_layout import class_and_split, read_layout
from pointdg.data.clouds import Clouds
from pointdg.data.listing import BadFiles, Listing
from pointdg.data.objects import is_readable, is_stack, visible_entries, walk
from pointdg.data.readers import SUFFIXES
from pointdg.errors import UserError


class Folder(FileBenchmark):
    """Besides "train" and "test" there is the split "all", to score every object of a target."""

    splits = ("train", "test", "all")

    @property
    def domains(self) -> list[str]:
        if not self.root.is_dir():
            raise UserError(f"There is no folder {self.root}. Set data.root to the one that holds your domains.")
        found = [entry.name for entry in visible_entries(self.root) if self._is_domain(Path(entry.path))]
        if not found:
            raise UserError(
                f"{self.root} holds no domain. Expected <root>/<domain>/<class>/<files>, with files in "
                f"{', '.join(SUFFIXES)}. If the class folders lie directly in it, move them into one new "
                "folder there, such as 'cad'."
            )
        return found

    def listing(self, domain: str, split: str, sources: Sequence[str] = ()) -> Listing:
        layout = read_layout(self.root / domain, self.up_of(domain))
        classes = sorted({item.class_name for item in layout.items}, key=_numbers_in_order)
        items = [item for item, side in zip(layout.items, layout.splits, strict=True) if split in (side, "all")]
        return Listing(tuple(classes), items, layout.problems)

    def load(self, domain: str, split: str, sources: Sequence[str] = ()) -> Clouds:
        try:
            return super().load(domain, split)
        except BadFiles as error:
            problems = error.problems
        # The run is lost anyway, so go on and name every bad file, rather than one split's at each attempt.
        for other in product(self.domains, ("train", "test")):
            try:
                if other != (domain, split) and self.has_split(*other):
                    super().load(*other)
            except BadFiles as error:
                problems += error.problems
        raise BadFiles(problems)

    def _is_domain(self, folder: Path) -> bool:
        if not folder.is_dir() or folder.resolve() == self.cache_dir.resolve():
            return False
        try:
            return any(
                is_stack(parts[-1]) or (is_readable(parts[-1]) and class_and_split(parts[:-1])[0])
                for parts in walk(folder)
            )
        except UserError:
            return folder.name != "lost+found"  # Loading it will say what cannot be listed.


def _numbers_in_order(name: str) -> tuple[int, str]:
    return (int(name), name) if name.isdecimal() else (-1, name)
