"""Sim-to-Real: ModelNet (11 classes) or ShapeNet (9) to three variants of ScanObjectNN."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pointdg.data.archives import download, unpacked
from pointdg.data.benchmark import FileBenchmark
from pointdg.data.benchmarks.releases import list_class_folders, list_stacks
from pointdg.data.listing import Listing
from pointdg.errors import UserError, require_choice

URL = "https://www.dropbox.com/s"
ARCHIVE_IDS = {
    "modelnet_11": "87rtldo5dxg2q76",
    "scanobjectnn_11": "kdz2g95yj8kjlfs",
    "shapenet_9": "n3rbqv2hlb51csm",
    "scanobjectnn_9": "z0y5c1v9skjcxsb",
}
CLASSES = {
    "modelnet": (
        *("bed", "cabinet", "chair", "desk", "display", "door"),
        *("shelf", "sink", "sofa", "table", "toilet"),
    ),
    "shapenet": ("bag", "bed", "cabinet", "chair", "display", "pillow", "shelf", "sofa", "table"),
}
SCAN_LABELS = (
    *("bag", "bin", "box", "cabinet", "chair", "desk", "display", "door"),
    *("shelf", "table", "bed", "pillow", "sink", "sofa", "toilet"),
)
SCAN_FILES = {
    "scanobjectnn": "main_split_nobg/{}_objectdataset.h5",
    "scanobjectnn_bg": "main_split/{}_objectdataset.h5",
    "scanobjectnn_hard": "main_split/{}_objectdataset_augmentedrot_scale75.h5",
}


class Sim2Real(FileBenchmark):
    """`root` holds MetaSets' sets and ScanObjectNN's h5_files, as folders or zips.

    `variants` are the scan domains to score, all three by default. "available" leaves out those whose files are
    neither there nor downloadable. `url` names a mirror of MetaSets' archives.
    """

    published = True

    def __init__(self, *, variants: Sequence[str] | str | None = None, url: str | None = None, **settings: Any) -> None:
        super().__init__(**settings)
        self.only_available = variants == "available"
        variants = None if self.only_available else variants
        self.variants = [variants] if isinstance(variants, str) else list(SCAN_FILES if variants is None else variants)
        for variant in self.variants:
            require_choice("ScanObjectNN variant", variant, SCAN_FILES)
        self.url = url or URL

    @property
    def domains(self) -> list[str]:
        return [*CLASSES, *SCAN_FILES]

    def targets(self, sources: Sequence[str]) -> list[str]:
        classes = _shared_classes(sources)
        wanted = [domain for domain in super().targets(sources) if domain in self.variants]
        return [domain for domain in wanted if not self.only_available or self._is_available(domain, classes)]

    def has_split(self, domain: str, split: str) -> bool:
        # Every set ships both. Looking would mean fetching a class set that the run may not need.
        self.check(domain, split)
        return True

    def listing(self, domain: str, split: str, sources: Sequence[str] = ()) -> Listing:
        classes = CLASSES.get(domain) or _shared_classes(sources)
        name = _set_name(domain, classes)
        up = self.up_of(domain, "z" if domain == "modelnet" else "y")
        folder = self._find(name)
        official = None if folder else self._official_file(domain, split)
        if official:
            listing = list_stacks([official], f"h5_files/{official.parent.name}", SCAN_LABELS, classes, up)
        else:
            listing = list_class_folders(folder or self._fetch(name, domain), name, split, classes, lambda _: up)
        listing.variant = name
        return listing

    def _is_available(self, domain: str, classes: Sequence[str]) -> bool:
        name = _set_name(domain, classes)
        return bool(name in ARCHIVE_IDS or self._find(name) or self._official_file(domain, "test"))

    def _find(self, name: str) -> Path | None:
        """A folder of this name, or the content of such a zip, in the root or as the root."""
        parent = self.root.parent if self.root.name in (name, f"{name}.zip") else self.root
        folder, archive = parent / name, parent / f"{name}.zip"
        if not folder.is_dir():
            if not archive.is_file():
                return None
            folder = unpacked(archive, self.cache_dir)
        return folder / name if (folder / name).is_dir() else folder

    def _official_file(self, domain: str, split: str) -> Path | None:
        if domain not in SCAN_FILES:
            return None
        file = SCAN_FILES[domain].format("training" if split == "train" else "test")
        path = (self._find("h5_files") or self.root) / file
        return path if path.is_file() else None

    def _fetch(self, name: str, domain: str) -> Path:
        if name not in ARCHIVE_IDS:
            file = SCAN_FILES[domain].format("{training,test}")
            raise UserError(
                f"{domain} needs ScanObjectNN's h5_files/{file}, which its authors give out on request: see "
                f"https://hkust-vgd.github.io/scanobjectnn/. Put h5_files or h5_files.zip in {self.root}, "
                "or score the plain variant alone with benchmark.variants=[scanobjectnn]."
            )
        download(f"{self.url}/{ARCHIVE_IDS[name]}/{name}.zip?dl=1", self.root / f"{name}.zip")
        folder = self._find(name)
        assert folder
        return folder


def _set_name(domain: str, classes: Sequence[str]) -> str:
    return f"{domain}_{len(classes)}"


def _shared_classes(sources: Sequence[str]) -> tuple[str, ...]:
    """The classes that the scans share with the CAD source; ModelNet's if there is none."""
    cad = [domain for domain in CLASSES if domain in sources]
    if len(cad) > 1:
        raise UserError("Sim-to-Real has other classes for modelnet than for shapenet. Train on one of them.")
    return CLASSES[cad[0] if cad else "modelnet"]
