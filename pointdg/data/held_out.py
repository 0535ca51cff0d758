"""Chooses the objects that a model is scored on, and accounts for the rest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pointdg.data.batches import UNLABELLED, Objects
from pointdg.data.benchmark import Benchmark
from pointdg.data.clouds import OWN_SCANS, Clouds
from pointdg.data.copies import originals
from pointdg.data.domains import Seen
from pointdg.data.units import require_size_of_class

_UNLISTED = "the checkpoint does not list its training objects"


@dataclass(frozen=True)
class TestSet:
    """`objects` are those of `clouds` that are of the model's classes. The `notes` account for what is not here."""

    split: str
    role: str
    clouds: Clouds
    objects: Objects
    others: Objects
    notes: list[str]


class _UnscoredError(Exception):
    """Why a domain has no score."""


def load_test_sets(
    benchmark: Benchmark,
    domains: Sequence[str],
    target_split: str | None,
    seen: Seen,
    classes: Sequence[str],
    sources: Sequence[str],
    rejects: bool = False,
) -> tuple[dict[str, TestSet], dict[str, str]]:
    """The sets to score by domain, and the reason for each domain that can't be.

    A model that `rejects` can be scored on a domain that has none of its classes.
    """
    sets, unscored = {}, {}
    for domain in domains:
        try:
            test = _test_set(benchmark, domain, target_split, seen, classes, sources)
            if not (test.objects or rejects):
                raise _UnscoredError(f"its classes ({', '.join(test.clouds.classes)}) are none of the model's")
            sets[domain] = test
        except _UnscoredError as reason:
            unscored[domain] = str(reason)
    return sets, unscored


def require_same_units(tests: Mapping[str, TestSet], radii: Sequence[float]) -> None:
    for domain, test in tests.items():
        require_size_of_class(test.objects or test.others, radii, domain, f"'data.units={{{domain}:UNIT}}'")


def _test_set(
    benchmark: Benchmark, domain: str, asked: str | None, seen: Seen, classes: Sequence[str], sources: Sequence[str]
) -> TestSet:
    own, notes = domain in seen.sources, list[str]()
    if "all" in benchmark.splits:
        clouds, split = benchmark.load(domain, "all", sources), None if own else asked
        if not seen.complete and (own or (domain in seen.domains and not asked)):
            wanted = _as_version_1_split(clouds, notes)
        else:
            wanted = _in_split(clouds, asked if asked == "all" else split, seen, notes)
    else:
        split = "test" if own else asked or "test"
        if not benchmark.has_split(domain, split):
            raise _UnscoredError(f"it has no {split} split")
        clouds = benchmark.load(domain, split, sources)
        wanted = np.ones(len(clouds), bool)
    if not wanted.any():
        hint = [] if own else ["try data.target_split=all"]
        raise _UnscoredError("; ".join([f"it has no {split or 'test'} split", *notes, *hint]))

    if not (own and benchmark.published):
        wanted = _untrained(clouds, wanted, seen, own, notes)
    split = split or ("test" if clouds.in_test[wanted].all() else "all")
    clouds = clouds if benchmark.published and wanted.all() else clouds.where(wanted)
    objects = Objects.of([clouds], classes)
    known, others = objects[objects.labels != UNLABELLED], objects[objects.labels == UNLABELLED]
    adapted_to = (originals(known.column("signatures"), seen.unlabelled) >= 0).any()
    # Nothing says which domain the user's own scans are of, so none counts as unseen after them.
    shown = {domain, OWN_SCANS} & {*seen.domains}
    role = "source" if own else "transductive" if adapted_to else "adapted" if shown else "unseen"
    return TestSet(split, role, clouds, known, others, [*clouds.notes, *notes])


def _in_split(clouds: Clouds, split: str | None, seen: Seen, notes: list[str]) -> np.ndarray:
    """With no split asked for: the named test split, and all without a split that training did not adapt to."""
    if split is None:
        adapted = (clouds.sides == "") & (originals(clouds.signatures, seen.unlabelled) >= 0)
        wanted = (clouds.sides == "test") | ((clouds.sides == "") & ~adapted)
        if adapted.any():
            notes.append(f"{adapted.sum()} object(s) that the model adapted to left out")
    else:
        wanted = clouds.in_split(split)
    unscored = ~wanted & (clouds.sides == "val") & (originals(clouds.signatures, seen.labelled) < 0)
    if unscored.any():
        notes.append(f"{unscored.sum()} object(s) of its val split left out")
    return wanted


def _as_version_1_split(clouds: Clouds, notes: list[str]) -> np.ndarray:
    """It drew a side for each file, which is today's draw only where each file is an object in its class's folder."""
    if drawn := [name for name, side in zip(clouds.names, clouds.sides, strict=True) if not side]:
        if len({*clouds.groups}) < len(clouds) or any(name.count("/") > 2 for name in drawn):
            raise _UnscoredError(f"{_UNLISTED}. If none of them is here, give the domain another name")
        notes.append(f"{_UNLISTED}, so only the drawn fifth is scored")
    return clouds.in_test


def _untrained(clouds: Clouds, wanted: np.ndarray, seen: Seen, own: bool, notes: list[str]) -> np.ndarray:
    """Less copies of training objects and, in the source, further files of those objects."""
    found = originals(clouds.signatures, seen.labelled)
    trained = found >= 0
    if own:
        trained |= np.isin(clouds.groups, clouds.groups[trained][seen.grouped[found[trained]]])
    if not (wanted & ~trained).any():
        raise _UnscoredError("the model trained on all of its objects, or on copies of them")
    # A source's own training split is no news.
    if (dropped := wanted & trained).any() and not (own and np.array_equal(trained, ~clouds.in_test)):
        first = clouds.names[dropped.argmax()]
        notes.append(f"{dropped.sum()} object(s) that the model trained on left out, such as {first}")
    if own and seen.complete and not trained.any() and (clouds.sides == "").any():
        notes.append("all count as new, since none is a copy of a training object")
    return wanted & ~trained
