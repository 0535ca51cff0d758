"""Which objects make up a split, before any of them is read."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pointdg.data.readers import DEPTH_SUFFIX
from pointdg.data.readers.depth import companions
from pointdg.errors import UserError


class Item(NamedTuple):
    """One cloud or mesh: a whole file, or a row of an HDF5 file.

    `side` is the split that its place names, if any. Items with the same `thing` show one physical object.
    """

    path: str
    name: str
    class_name: str
    up: str
    row: int | None = None
    side: str = ""
    thing: str = ""


@dataclass
class Listing:
    """`variant` tells apart listings of one domain and split that should be cached side by side.

    `problems` stop a run, and `notes` tell of files that were left out.
    """

    classes: tuple[str, ...]
    items: list[Item] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    variant: str = ""
    notes: list[str] = field(default_factory=list)

    def stamp(self) -> str:
        """Changes whenever a file does. The inode's change time catches edits that keep size and mtime."""
        digest = hashlib.sha256(ascii((self.classes, self.problems)).encode())
        digest.update(ascii([item[1:] for item in self.items]).encode())
        for path in dict.fromkeys(item.path for item in self.items):
            for file in [path, *map(str, companions(Path(path)))] if path[-4:].lower() == DEPTH_SUFFIX else [path]:
                try:
                    status = os.stat(file)  # noqa: PTH116 (several times faster than pathlib)
                    digest.update(b"%d %d %d," % (status.st_size, status.st_mtime_ns, status.st_ctime_ns))
                except OSError:
                    digest.update(b"missing,")
        return digest.hexdigest()


class BadFiles(UserError):
    """Every file that could not be used, each with its cause."""

    SHOWN = 200

    def __init__(self, problems: Iterable[str]) -> None:
        self.problems = list(dict.fromkeys(problems))
        super().__init__(self.problems)

    def __str__(self) -> str:
        lines = self.problems[: self.SHOWN]
        if len(self.problems) > self.SHOWN:
            lines.append(f"... and {len(self.problems) - self.SHOWN} more, which `pointdg inspect` lists")
        count = "1 file" if len(self.problems) == 1 else f"{len(self.problems)} files"
        return "\n  ".join([f"{count} cannot be used. Repair or remove:", *lines])
