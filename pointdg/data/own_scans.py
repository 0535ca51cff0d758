"""A folder of scans to adapt to: those in class folders are labelled, and loose ones or those in unlabelled/ not."""

from collections.abc import Sequence
from pathlib import Path

from pointdg.data.batches import Objects
from pointdg.data.benchmark import FileBenchmark
from pointdg.data.benchmarks.folder_layout import read_layout
from pointdg.data.benchmarks.folder_splits import split_in_name
from pointdg.data.benchmarks.folder_stacks import stack_items
from pointdg.data.clouds import OWN_SCANS, class_key
from pointdg.data.listing import Item, Listing
from pointdg.data.objects import find_files, is_stack, visible_entries
from pointdg.data.readers import naming
from pointdg.data.readers.stacks import Stack
from pointdg.errors import UserError

UNLABELLED_FOLDERS = ("unlabelled", "unlabeled")


class OwnScans(FileBenchmark):
    """It takes `Benchmark`'s settings. What the folder names as its test split is left out, to stay fit for testing."""

    splits = ("all",)

    @property
    def domains(self) -> list[str]:
        return [OWN_SCANS]

    def listing(self, domain: str, split: str, sources: Sequence[str] = ()) -> Listing:
        if not self.root.is_dir():
            raise UserError(f"There is no folder {self.root}. Give the one that holds your scans.")
        folders = [entry.name for entry in visible_entries(self.root) if entry.is_dir()]
        labelled = [name for name in folders if name.lower() not in UNLABELLED_FOLDERS]
        listing = read_layout(self.root, domain, self.up_of(domain), labelled) if labelled else Listing(())
        for path in find_files(self.root):
            if path.relative_to(self.root).parts[0] not in labelled:
                listing.items += self._loose_items(path)
        if held := [item.name for item in listing.items if item.side == "test"]:
            listing.notes.append(f"{len(held)} scan(s) of a test or val split left out, such as {held[0]}")
        listing.items = [item for item in listing.items if item.side != "test"]
        listing.classes = tuple(sorted({item.class_name for item in listing.items}))
        return listing

    def _loose_items(self, path: Path) -> list[Item]:
        item = Item(str(path), path.relative_to(self.root).as_posix(), "", self.up_of(OWN_SCANS))
        if not is_stack(item.name):
            return [item]
        with naming(item.name):
            with Stack(path) as stack:
                rows, has_labels = range(stack.rows), stack.labels() is not None
            if has_labels and path.parent == self.root:
                return stack_items(item, self.root, one_thing=False)
        return [item._replace(name=f"{item.name}#{row}", row=row, side=split_in_name(path.name)) for row in rows]

    def _empty(self, domain: str, split: str) -> UserError:
        return UserError(f"{self.root} holds no scans to adapt to. Put them in it, or in folders named for classes.")

    def objects(self, classes: Sequence[str]) -> Objects:
        """Labelled by the model's `classes`."""
        clouds, known = self.load(OWN_SCANS, "all"), {"", *map(class_key, classes)}
        for name in clouds.classes:
            if class_key(name) not in known:
                raise UserError(
                    f"{name!r} in {self.root} is none of the model's classes ({', '.join(classes)}). Rename it, or if "
                    f"its scans have no label, move it into {self.root / UNLABELLED_FOLDERS[0]}."
                )
        return Objects.of([clouds], classes)
