"""A benchmark is a set of named domains, each with a training and a test split."""

import copy
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

from platformdirs import user_cache_path

from pointdg.data.cache import Content, cached, short_hash
from pointdg.data.clouds import Clouds
from pointdg.data.importing import import_blocks
from pointdg.data.listing import BadFiles, Listing
from pointdg.data.prepare import Preparation, Prepared, up_axis
from pointdg.data.readers.columns import parse_columns
from pointdg.data.scans import READINGS
from pointdg.data.units import unit_name
from pointdg.errors import UserError, require_choice

Columns = Sequence[str | int]


class Benchmark(ABC):
    """The base of all benchmarks. To read one from files, subclass `FileBenchmark`.

    Args:
        root: Where the files are.
        cache_dir: Where the prepared clouds are kept.
        num_points: The points in each cloud.
        align: If false, every cloud keeps the axes it was stored with.
        up: The axis that points up in the files, for all domains or by domain.
        clean: Whether to remove holes and strays. By default yes, unless the benchmark is `published`.
        columns: The names or numbers of x, y and z in tables of points, for all domains or by domain.
        keep_scale: Whether clouds keep their size, in millimetres, instead of filling the unit ball.
        units: The unit of the files that name none, for all domains or by domain. By default mm.
        remove_background: Whether to keep several guesses at each scan's object, for a model to choose from.
    """

    splits: tuple[str, ...] = ("train", "test")
    # Whether it keeps the preprocessing and the splits that its papers used.
    published = False
    dense = False

    def __init__(
        self,
        *,
        root: str | Path | None = None,
        cache_dir: str | Path | None = None,
        num_points: int,
        align: bool = True,
        up: Mapping[str, str] | str | None = None,
        clean: bool | None = None,
        columns: Mapping[str, Columns | None] | Columns | None = None,
        keep_scale: bool = False,
        units: Mapping[str, str] | str | None = None,
        remove_background: bool = False,
    ) -> None:
        require_count("data.num_points", num_points, least=3)
        self.root = Path(str(root or "data")).expanduser().absolute()
        cache_dir = cache_dir or os.environ.get("POINTDG_CACHE") or user_cache_path("pointdg")
        self.cache_dir = Path(str(cache_dir)).expanduser().absolute()
        self.num_points = num_points
        self.align = align
        self.clean = not self.published if clean is None else clean
        if up and not align:
            raise UserError("data.align=false keeps the axes as stored, so data.up would do nothing. Remove one.")
        self.up: dict[str, str] | str = {}
        if isinstance(up, Mapping):
            self.up = {str(domain): up_axis(axis) for domain, axis in up.items()}
        elif up is not None:
            self.up = up_axis(up)
        self.columns: dict[str, Columns | None] | Columns = columns or {}  # type: ignore[assignment]
        if isinstance(columns, Mapping):
            self.columns = {str(domain): named for domain, named in columns.items()}
        for named in self.columns.values() if isinstance(self.columns, dict) else [self.columns]:
            parse_columns(named)
        if self.published and (keep_scale or remove_background):
            raise UserError("This benchmark's objects are cut out and have no real size. Use benchmark=folder.")
        if remove_background and not self.clean:
            raise UserError("data.remove_background removes strays too, so data.clean can't be false. Remove one.")
        self.keep_scale, self.readings = keep_scale, READINGS * remove_background
        self.units: dict[str, str] | str = {}
        if isinstance(units, Mapping):
            self.units = {str(domain): unit_name(unit) for domain, unit in units.items()}
        elif units is not None:
            self.units = unit_name(units)

    @property
    @abstractmethod
    def domains(self) -> list[str]: ...

    @property
    def default_source(self) -> str:
        domains = self.domains
        if "modelnet" in domains:
            return "modelnet"
        if len(domains) == 1:
            return domains[0]
        raise UserError(f"Say which domain to train on, with source=NAME. Choose from: {', '.join(domains)}.")

    def targets(self, sources: Sequence[str]) -> list[str]:
        """The domains to score, other than the sources."""
        domains = self.domains
        for source in sources:
            require_choice("domain", source, domains)
        return [domain for domain in domains if domain not in sources]

    @abstractmethod
    def load(self, domain: str, split: str, sources: Sequence[str] = ()) -> Clouds:
        """One split, from the cache. `sources` matters only where it decides which files a target has."""

    def with_points(self, num_points: int) -> Self:
        """The same objects, with another point count."""
        other = copy.copy(self)
        other.num_points, other.dense = num_points, self.dense or num_points > self.num_points
        return other

    def has_split(self, domain: str, split: str) -> bool:
        self.check(domain, split)
        return True

    def unusable(self) -> dict[str, str]:
        """What looks like a domain but can't be used as one, and why."""
        return {}

    def matches_official(self, domain: str, split: str, clouds: Clouds) -> bool | None:
        """Whether the class counts are the official release's; None if there is none to compare with."""
        return None

    def up_of(self, domain: str, usual: str = "z") -> str:
        """The axis to turn to z: the user's choice, or else the `usual` one for these files."""
        if not self.align:
            return "z"
        return (self.up.get(domain) if isinstance(self.up, dict) else self.up) or usual

    def preparation_of(self, domain: str) -> Preparation:
        columns = self.columns.get(domain) if isinstance(self.columns, dict) else self.columns
        unit = (
            (self.units.get(domain, "mm") if isinstance(self.units, dict) else self.units) if self.keep_scale else None
        )
        # A dense sample is for training, which has no model yet to choose among readings.
        readings = min(1, self.readings) if self.dense else self.readings
        return Preparation(self.num_points, self.clean, self.published and not self.clean, columns, unit, readings)

    def check(self, domain: str, split: str) -> None:
        domains = self.domains
        require_choice("domain", domain, domains)
        require_choice("split", split, self.splits)
        for setting, by_domain in (("data.up", self.up), ("data.columns", self.columns), ("data.units", self.units)):
            for named in by_domain if isinstance(by_domain, dict) else ():
                require_choice(f"domain in {setting}", named, domains)

    def _cache_file(self, domain: str, split: str, *settings: object) -> Path:
        key = short_hash(domain, self.preparation_of(domain), self.align, self.up_of(domain, "usual"), *settings)
        label = re.sub(r"[^\w-]", "_", f"{type(self).__name__.lower()}-{domain[:40]}-{split}", flags=re.ASCII)
        return self.cache_dir / f"{label}-{key}.clouds"


class FileBenchmark(Benchmark):
    """A benchmark read from files. A subclass writes `domains` and `listing`; docs/extending.md has an example."""

    @abstractmethod
    def listing(self, domain: str, split: str, sources: Sequence[str] = ()) -> Listing: ...

    def has_split(self, domain: str, split: str) -> bool:
        self.check(domain, split)
        listing = self.listing(domain, split)
        return bool(listing.items or listing.problems)

    def load(self, domain: str, split: str, sources: Sequence[str] = ()) -> Clouds:
        self.check(domain, split)
        return self._load_listed(self.listing(domain, split, sources), domain, split)

    def _load_listed(self, listing: Listing, domain: str, split: str) -> Clouds:
        if not listing.items:
            if listing.problems:
                raise BadFiles(listing.problems)
            raise self._empty(domain, split)
        path = self._cache_file(domain, split, str(self.root.resolve()), listing.variant)
        clouds = cached(path, listing.stamp(), lambda: self._content(listing, domain, split))
        return replace(clouds, notes=tuple(listing.notes))

    def _empty(self, domain: str, split: str) -> UserError:
        return UserError(
            f"The domain {domain!r} in {self.root} has no {split} objects. Put them in {domain}/<class>/{split}/."
        )

    def _content(self, listing: Listing, domain: str, split: str) -> Content:
        title = f"Importing {domain}" + ("" if split == "all" else f" {split}")

        def blocks() -> Iterator[Prepared]:
            problems = list(listing.problems)
            for block, found in import_blocks(listing.items, self.preparation_of(domain), title):
                problems += found
                if not problems:
                    yield block
            if problems:
                raise BadFiles(problems)

        label_of = {name: label for label, name in enumerate(listing.classes)}
        names = [item.name for item in listing.items]
        labels = [label_of[item.class_name] for item in listing.items]
        return Content(listing.classes, names, labels, self.preparation_of(domain).shape, blocks())


def require_count(setting: str, value: object, least: int) -> None:
    if not isinstance(value, int) or isinstance(value, bool) or value < least:
        raise UserError(f"{setting} must be a whole number of at least {least}, not {value!r}.")
