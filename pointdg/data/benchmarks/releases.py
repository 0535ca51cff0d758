"""The two layouts in which published benchmarks ship."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from pointdg.data.listing import Item, Listing
from pointdg.data.objects import visible_entries
from pointdg.data.readers import naming
from pointdg.data.readers.stacks import Stack
from pointdg.errors import UserError


def list_class_folders(
    folder: Path, prefix: str, split: str, classes: tuple[str, ...], up_of_class: Callable[[str], str]
) -> Listing:
    """`folder/<class>/<split>/*.npy`. Labels follow `classes`, whatever else lies in the folder."""
    listing = Listing(classes)
    for entry in visible_entries(folder):
        split_folder = Path(entry.path, split)
        if not split_folder.is_dir():
            continue
        files = [file for file in visible_entries(split_folder) if file.name.lower().endswith(".npy")]
        class_name = entry.name.lower()
        if class_name in classes:
            up = up_of_class(class_name)
            where = f"{prefix}/{entry.name}/{split}"
            listing.items += [Item(file.path, f"{where}/{file.name}", class_name, up) for file in files]
        elif files:
            listing.problems.append(f"{prefix}/{entry.name}: not one of the classes {', '.join(classes)}")
    return listing


def list_stacks(
    files: Iterable[Path], prefix: str, label_names: Sequence[str], classes: tuple[str, ...], up: str
) -> Listing:
    """The rows of HDF5 files whose labels index `label_names`, leaving out those not in `classes`."""
    listing = Listing(classes)
    for path in files:
        name = f"{prefix}/{path.name}"
        try:
            with naming(name), Stack(path) as stack:
                labels = stack.labels()
                if labels is None or max(labels) >= len(label_names):
                    raise UserError(f"expected a dataset 'label' with values 0 to {len(label_names) - 1}")
        except UserError as error:
            listing.problems.append(str(error))
            continue
        listing.items += [
            Item(str(path), f"{name}#{row}", label_names[label], up, row)
            for row, label in enumerate(labels)
            if label_names[label] in classes
        ]
    return listing
