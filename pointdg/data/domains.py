"""Loads what a run trains on and, apart from that, what a model is scored on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pointdg.data.batches import UNLABELLED, Objects
from pointdg.data.benchmark import Benchmark
from pointdg.data.clouds import Clouds, class_key
from pointdg.data.copies import SIGNATURE_SIZE, originals, same_objects
from pointdg.data.splits import hold_out
from pointdg.errors import UserError, require_choice
from pointdg.specs import digest


@dataclass(frozen=True)
class Seen:
    """What a model has been shown: the `sources`, all `domains`, and the signatures of the objects themselves.

    `grouped` marks the labelled ones that were one of several files of their object. A checkpoint of format 1 has
    no signatures, and is not `complete`.
    """

    sources: list[str]
    domains: list[str]
    labelled: np.ndarray
    grouped: np.ndarray
    unlabelled: np.ndarray
    complete: bool = True

    def after(self, earlier: "Seen") -> "Seen":
        """For a model that started from another's weights."""
        pairs = (
            (self.labelled, earlier.labelled),
            (self.grouped, earlier.grouped),
            (self.unlabelled, earlier.unlabelled),
        )
        labelled, grouped, unlabelled = map(np.concatenate, pairs)
        return Seen(
            self.sources, sorted({*self.domains, *earlier.domains}), labelled, grouped, unlabelled, self.complete
        )


@dataclass(frozen=True)
class TrainingData:
    """`target` is there for adaptation only, and has no labels."""

    classes: list[str]
    train: Objects
    validation: Objects
    target: Objects | None
    seen: Seen

    @property
    def sources(self) -> list[str]:
        return self.seen.sources

    @property
    def fingerprint(self) -> str:
        domains = self.train.domains + (self.target.domains if self.target else ())
        return digest([clouds.fingerprint for clouds in domains])


@dataclass(frozen=True)
class TestSet:
    """`objects` are those of `clouds` that are scored. The counts and `notes` account for the rest."""

    split: str
    role: str
    clouds: Clouds
    objects: Objects
    other_classes: int
    notes: list[str]


def load_training_data(
    benchmark: Benchmark, sources: list[str], val_fraction: float, seed: int, target: str | None = None
) -> TrainingData:
    domains = [benchmark.load(source, "train", sources) for source in sources]
    spellings: dict[str, str] = {}
    for clouds in domains:
        spellings = {class_key(clouds.classes[label]): clouds.classes[label] for label in clouds.labels} | spellings
    classes = sorted(spellings.values())
    if len(classes) < 2:
        raise UserError(f"Training needs at least two classes, and {' and '.join(sources)} has only {classes[0]}.")
    objects = Objects.of(domains, classes)
    signatures, things = objects.column("signatures"), objects.origins + len(domains) * objects.column("groups")
    groups = (
        np.arange(len(objects)) if benchmark.published else same_objects([[str(thing)] for thing in things], signatures)
    )
    held = (objects.column("sides") == "val") & bool(val_fraction)
    if not held.any() or held.all():
        held = hold_out(objects.labels * len(sources) + objects.origins, groups, val_fraction, seed)
    if val_fraction and not held.any():
        raise UserError(
            "No class has two training objects, so none can validate. Add more objects. Copies count as one, and so "
            "do the files of a subfolder, unless benchmark.subfolders=collections."
        )

    unlabelled, unlabelled_signatures = None, np.empty((0, SIGNATURE_SIZE), np.float32)
    if target is not None:
        require_choice("target", target, benchmark.targets(sources))
        clouds = benchmark.load(target, "train" if benchmark.has_split(target, "train") else "test", sources)
        unlabelled = Objects.of([replace(clouds, labels=np.zeros(len(clouds), np.int64), classes=("",))], classes)
        unlabelled_signatures = clouds.signatures
    domain_names = sorted({*sources, *([target] if target else [])})
    seen = Seen(sources, domain_names, signatures, np.bincount(groups)[groups] > 1, unlabelled_signatures)
    return TrainingData(classes, objects[~held], objects[held], unlabelled, seen)


def load_test_sets(
    benchmark: Benchmark,
    domains: Sequence[str],
    target_split: str | None,
    seen: Seen,
    classes: Sequence[str],
    sources: Sequence[str],
) -> tuple[dict[str, TestSet], dict[str, str]]:
    """The sets to score by domain, and the reason for each domain that can't be."""
    found = {domain: _test_set(benchmark, domain, target_split, seen, classes, sources) for domain in domains}
    sets = {domain: test for domain, test in found.items() if isinstance(test, TestSet)}
    return sets, {domain: reason for domain, reason in found.items() if isinstance(reason, str)}


def _test_set(
    benchmark: Benchmark, domain: str, asked: str | None, seen: Seen, classes: Sequence[str], sources: Sequence[str]
) -> TestSet | str:
    own, notes = domain in seen.sources, []
    if "all" in benchmark.splits:
        clouds = benchmark.load(domain, "all", sources)
        split = None if own and asked != "all" else asked
        if not seen.complete and (own or (domain in seen.domains and not asked)):
            split = "test"
            drawn = [name for name, side in zip(clouds.names, clouds.sides, strict=True) if not side]
            if drawn and (len({*clouds.groups}) < len(clouds) or any(name.count("/") > 2 for name in drawn)):
                return (
                    "the checkpoint does not list its training objects. If none is here, give the domain another name"
                )
            notes += ["the checkpoint does not list its training objects, so only the drawn fifth is scored"] * bool(
                drawn
            )
        wanted = _in_split(clouds, split, seen, notes)
        split = (None if own else split) or ""
    else:
        split = "test" if own else asked or "test"
        if not benchmark.has_split(domain, split):
            return f"it has no {split} split"
        clouds = benchmark.load(domain, split, sources)
        wanted = np.ones(len(clouds), bool)
    if not wanted.any():
        return "; ".join([f"it has no {split or 'test'} split", *notes]) + (
            "" if own else "; try data.target_split=all"
        )

    trained = np.zeros_like(wanted) if own and benchmark.published else _trained_on(clouds, seen, own)
    # A source's own training split is no news.
    if (wanted & trained).any() and not (own and np.array_equal(trained, ~clouds.in_test)):
        first = clouds.names[np.argmax(wanted & trained)]
        notes.append(f"{np.sum(wanted & trained)} object(s) that the model trained on left out, such as {first}")
    if own and seen.complete and not benchmark.published and not trained.any() and (clouds.sides == "").any():
        notes.append("all count as new, since none is a copy of a training object")
    wanted &= ~trained
    if not wanted.any():
        return "the model trained on all of its objects, or on copies of them"
    split = split or ("test" if clouds.in_test[wanted].all() else "all")
    clouds = clouds if benchmark.published and wanted.all() else clouds.where(wanted)
    objects = Objects.of([clouds], classes)
    known = objects[objects.labels != UNLABELLED]
    if not known:
        return f"its classes ({', '.join(clouds.classes)}) are none of the model's"
    adapted_to = (originals(known.column("signatures"), seen.unlabelled) >= 0).any()
    role = "source" if own else "transductive" if adapted_to else "adapted" if domain in seen.domains else "unseen"
    return TestSet(split, role, clouds, known, len(objects) - len(known), [*clouds.notes, *notes])


def _in_split(clouds: Clouds, split: str | None, seen: Seen, notes: list[str]) -> np.ndarray:
    """With no split asked for: the named test split, and all without a split that training did not adapt to."""
    if split is None:
        adapted = (clouds.sides == "") & (originals(clouds.signatures, seen.unlabelled) >= 0)
        wanted = (clouds.sides == "test") | ((clouds.sides == "") & ~adapted)
        notes += [f"{adapted.sum()} object(s) that the model adapted to left out"] if adapted.any() else []
    else:
        wanted = {"test": clouds.in_test, "train": ~clouds.in_test, "all": np.ones(len(clouds), bool)}[split].copy()
    unscored = ~wanted & (clouds.sides == "val") & (originals(clouds.signatures, seen.labelled) < 0)
    notes += [f"{unscored.sum()} object(s) of its val split left out"] if unscored.any() else []
    return wanted


def _trained_on(clouds: Clouds, seen: Seen, own: bool) -> np.ndarray:
    """Copies of training objects and, in the source, further files of those objects."""
    found = originals(clouds.signatures, seen.labelled)
    copies = found >= 0
    return copies | (own & np.isin(clouds.groups, clouds.groups[copies][seen.grouped[found[copies]]]))
