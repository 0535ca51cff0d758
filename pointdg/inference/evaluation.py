"""Scores a checkpoint on any benchmark, clean and under graded corruptions."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from pointdg.data.batches import Objects
from pointdg.data.benchmark import Benchmark
from pointdg.data.copies import originals
from pointdg.data.domains import Seen
from pointdg.data.held_out import load_test_sets, require_same_units
from pointdg.errors import UserError, require_choice
from pointdg.inference.checkpoint import Preprocessing
from pointdg.inference.classifier import BATCH_SIZE, Classifier, agreed
from pointdg.inference.scores import FORMAT_VERSION, Corrupted, Evaluation
from pointdg.inference.scoring import accuracies, as_read, judge
from pointdg.transforms.graded import GRADED, RENORMALISED
from pointdg.transforms.pose import normalise


def read_as_trained(benchmark: Benchmark, domains: Sequence[str], stored: Preprocessing) -> None:
    """Where the user named no up axis, columns or unit, a domain gets those of its namesake, or those that all had."""
    for domain in domains:
        if benchmark.align and isinstance(benchmark.up, dict) and domain not in benchmark.up:
            if domain in stored["up"] and stored["published"] == benchmark.published:
                benchmark.up[domain] = stored["up"][domain]
            elif not (benchmark.published or stored["any_orientation"]):
                benchmark.up[domain] = agreed(stored["up"], "z", "up axes", f"'data.up={{{domain}:AXIS}}'")
        if isinstance(benchmark.columns, dict) and domain not in benchmark.columns and not benchmark.published:
            known = {domain: stored["columns"][domain]} if domain in stored["columns"] else stored["columns"]
            benchmark.columns[domain] = agreed(known, None, "columns", f"'data.columns={{{domain}:[X,Y,Z]}}'")
        if benchmark.keep_scale and isinstance(benchmark.units, dict) and domain not in benchmark.units:
            units = {domain: stored["units"][domain]} if domain in stored["units"] else stored["units"]
            benchmark.units[domain] = agreed(units, "mm", "units", f"'data.units={{{domain}:UNIT}}'")


def evaluate(
    classifier: Classifier,
    seen: Seen,
    benchmark: Benchmark,
    sources: Sequence[str],
    domains: Sequence[str] = (),
    target_split: str | None = None,
    robustness_seed: int | None = None,
) -> Evaluation:
    """Scores `domains`, by default all. `sources` are those of the benchmark that decide its targets."""
    available = [*sources, *benchmark.targets(sources)]
    for domain in domains:
        require_choice("domain", domain, available)
    read_as_trained(benchmark, domains or available, classifier.preprocessing)
    for domain in {*(domains or available)} & {*seen.sources}:
        seen = _also_as_turned(seen, benchmark, domain, classifier.preprocessing["up"].get(domain))
    asked = target_split, seen, classifier.classes, sources, classifier.rejects
    tests, unscored = load_test_sets(benchmark, domains or available, *asked)
    if not tests:
        reasons = "; ".join(f"{domain}: {reason}" for domain, reason in unscored.items())
        raise UserError(f"Nothing can be scored ({reasons}). The model's classes are {', '.join(classifier.classes)}.")

    if classifier.preprocessing["keep_scale"]:
        require_same_units(tests, classifier.preprocessing["radii"])
    answers, accuracy, rejection = judge(classifier, tests)
    for domain, found in answers.items():
        if robustness_seed is not None:
            accuracy[domain]["robustness"] = _robustness(
                classifier, as_read(tests[domain].objects, found), robustness_seed
            )
    return {
        "format_version": FORMAT_VERSION,
        "classes": classifier.classes,
        "votes": classifier.votes,
        "temperature": classifier.temperature,
        "accuracy": accuracy,
        "rejection": rejection,
        "unscored": unscored if domains else unscored | benchmark.unusable(),
    }


def _also_as_turned(seen: Seen, benchmark: Benchmark, domain: str, trained_up: str | None) -> Seen:
    """A training object that is read with another up axis is a training object still."""
    if "all" not in benchmark.splits or trained_up in (None, benchmark.up_of(domain)):
        return seen
    as_trained = copy.copy(benchmark)
    as_trained.up = {domain: trained_up or "z"}
    found = originals(as_trained.load(domain, "all").signatures, seen.labelled)
    turned = benchmark.load(domain, "all").signatures[found >= 0]
    return seen.after(replace(seen, labelled=turned, grouped=seen.grouped[found[found >= 0]]))


def _robustness(classifier: Classifier, objects: Objects, seed: int) -> list[Corrupted]:
    def scores(name: str, corrupt: Callable[[Tensor, float], Tensor], strength: float) -> Corrupted:
        def corrupted(points: Tensor) -> Tensor:
            if not classifier.preprocessing["keep_scale"]:
                return normalise(corrupt(points, strength)) if name in RENORMALISED else corrupt(points, strength)
            radii = points.norm(dim=2, keepdim=True).amax(1, keepdim=True)
            return corrupt(points / radii, strength) * radii

        torch.manual_seed(seed)
        batches = (corrupted(chunk.points().to(classifier.device))[:, None] for chunk in objects.chunks(BATCH_SIZE))
        found = accuracies(classifier.all_answers(batches).guesses, objects, classifier.classes, rejects=True)
        return Corrupted(corruption=name, strength=strength, overall=found["overall"], class_mean=found["class_mean"])

    return [scores(name, corrupt, strength) for name, (corrupt, strengths) in GRADED.items() for strength in strengths]
