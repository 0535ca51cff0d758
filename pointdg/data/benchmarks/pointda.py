"""PointDA-10: ten classes in ModelNet, ShapeNet and ScanNet."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pointdg.data.archives import download, unpacked
from pointdg.data.benchmark import FileBenchmark
from pointdg.data.benchmarks.releases import list_class_folders, list_stacks
from pointdg.data.clouds import Clouds
from pointdg.data.listing import Listing
from pointdg.errors import UserError

URL = "https://drive.google.com/uc?id=1-LfJWL5geF9h0Z2QpdTL0n4lShy8wy2J"
FOLDER = "PointDA_data"
CLASSES = ("bathtub", "bed", "bookshelf", "cabinet", "chair", "lamp", "monitor", "plant", "sofa", "table")
OFFICIAL_COUNTS = {
    ("modelnet", "train"): [106, 515, 572, 200, 889, 124, 465, 240, 680, 392],
    ("modelnet", "test"): [50, 100, 100, 86, 100, 20, 100, 100, 100, 100],
    ("shapenet", "train"): [599, 167, 310, 1076, 4612, 1620, 762, 158, 2198, 5876],
    ("shapenet", "test"): [85, 23, 50, 126, 662, 232, 112, 30, 330, 842],
    ("scannet", "train"): [98, 329, 464, 650, 2578, 161, 210, 88, 495, 1037],
    ("scannet", "test"): [26, 85, 146, 149, 801, 41, 61, 25, 134, 301],
}


class PointDA(FileBenchmark):
    """`root` is the PointDA_data folder, its zip, or the folder that holds either. `url` names a mirror."""

    published = True

    def __init__(self, *, url: str | None = None, **settings: Any) -> None:
        super().__init__(**settings)
        self.url = url or URL

    @property
    def domains(self) -> list[str]:
        return ["modelnet", "shapenet", "scannet"]

    def matches_official(self, domain: str, split: str, clouds: Clouds) -> bool:
        self.check(domain, split)
        counts = dict(zip(clouds.classes, np.bincount(clouds.labels).tolist(), strict=False))
        return counts == dict(zip(CLASSES, OFFICIAL_COUNTS[domain, split], strict=True))

    def listing(self, domain: str, split: str, sources: Sequence[str] = ()) -> Listing:
        folder = self._release() / domain
        if not folder.is_dir():
            raise UserError(
                f"{folder} is missing, so this is not the whole of PointDA-10. Fetch {self.url} again, "
                "or use benchmark=folder for other data."
            )
        if domain == "scannet":
            return list_stacks(_scan_files(folder, split), domain, CLASSES, CLASSES, self.up_of(domain, "y"))

        def up_of_class(name: str) -> str:
            up = self.up_of(domain, "y" if domain == "shapenet" else "z")
            # The release stores ShapeNet y-up, but its plants z-up.
            return "z" if (domain, name, up) == ("shapenet", "plant", "y") else up

        return list_class_folders(folder, domain, split, CLASSES, up_of_class)

    def _release(self) -> Path:
        found = self._release_in(self.root)
        if found:
            return found
        is_archive = self.root.is_file() or self.root.suffix.lower() == ".zip"
        archive = self.root if is_archive else self.root / f"{FOLDER}.zip"
        beside = self.root.with_name(f"{FOLDER}.zip") if self.root.name == FOLDER else archive
        if beside.is_file():
            archive = beside
        download(self.url, archive, hint=" To try pointdg without it, use benchmark=toy.")
        found = self._release_in(unpacked(archive, self.cache_dir))
        if not found:
            raise UserError(f"{archive} holds no {FOLDER} folder. Replace it with {self.url}")
        return found

    def _release_in(self, parent: Path) -> Path | None:
        for folder in (parent / FOLDER, parent):
            if any((folder / domain).is_dir() for domain in self.domains):
                return folder
        return None


def _scan_files(folder: Path, split: str) -> list[Path]:
    index = folder / f"{split}_files.txt"
    if not index.is_file():
        return sorted(folder.glob(f"{split}_*.h5"))
    lines = index.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    return [folder / line.strip().rpartition("/")[2] for line in lines if line.strip()]
