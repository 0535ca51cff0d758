"""The papers' figures. Each takes the subjects to compare, and only looks: nothing here feeds back into training."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure

from pointdg.config.compose import compose
from pointdg.data.batches import Objects
from pointdg.data.embedding import embed_2d
from pointdg.data.units import radii_of
from pointdg.errors import UserError, say
from pointdg.figures import plots
from pointdg.figures.probes import a_distance, voting_probe
from pointdg.figures.subject import Subject
from pointdg.inference.mistakes import find_mistakes
from pointdg.inference.scoring import accuracies
from pointdg.models.parts import PartClassifier
from pointdg.report.plots import bars, class_shares
from pointdg.specs import Spec, build
from pointdg.training.building import build_augment
from pointdg.training.plan import plan
from pointdg.training.subdomains import training_groups
from pointdg.transforms.augment import Augment
from pointdg.transforms.corruptions import MetaSetsTasks
from pointdg.transforms.pose import normalise
from pointdg.transforms.scanner import VirtualScan

Panel = tuple[np.ndarray, list[str], list[str]]

_MOST_PICTURED = 12


def tsne(subjects: Sequence[Subject], by: str = "class") -> Figure:
    """A row for each model."""
    draw = {"class": _by_class, "domain": _by_domain, "subdomain": _by_subdomain, "part": _by_part}[by]
    rows = [draw(subject) for subject in subjects]
    return plots.scatters([dict(item for row in rows for item in row.items())] if len(rows[0]) == 1 else rows)


def _embedded(features: np.ndarray, hues: Sequence[str], marks: Sequence[str] | None = None) -> Panel:
    """Every part is a point, with its object's colour and mark."""
    if features.shape[0] * features.shape[1] < 4:
        raise UserError("t-SNE needs at least four objects. Raise --limit, or choose more classes.")
    names = (np.repeat(each, features.shape[1]).tolist() for each in (hues, marks or [""] * len(hues)))
    return embed_2d(features.reshape(-1, features.shape[2])), next(names), next(names)


def _class_names(subject: Subject, objects: Objects) -> list[str]:
    return [subject.classes[label] for label in objects.labels]


def _samples(subject: Subject) -> dict[str, Objects]:
    return {domain: subject.sample(subject.objects(domain)) for domain in subject.domains}


def _by_class(subject: Subject) -> dict[str, Panel]:
    return {
        f"{subject.name}\n{domain}": _embedded(subject.shape_features(objects), _class_names(subject, objects))
        for domain, objects in _samples(subject).items()
    }


def _together(subject: Subject, samples: dict[str, Objects], features: Callable[[Objects], np.ndarray]) -> Panel:
    """Coloured by domain. Chosen classes get a mark each."""
    domains = [domain for domain, objects in samples.items() for _ in range(len(objects))]
    classes = [name for objects in samples.values() for name in _class_names(subject, objects)]
    return _embedded(
        np.concatenate([*map(features, samples.values())]), domains, classes if subject.only_classes else None
    )


def _by_domain(subject: Subject) -> dict[str, Panel]:
    return {subject.name: _together(subject, _samples(subject), subject.shape_features)}


def _by_part(subject: Subject) -> dict[str, Panel]:
    samples = _samples(subject)
    # There are several parts to an object, so fewer objects make as many points.
    fewer = {domain: objects[:: max(1, 4 * len(objects) // subject.limit)] for domain, objects in samples.items()}
    return {
        f"{subject.name}\nshapes": _together(subject, samples, subject.shape_features),
        f"{subject.name}\nparts": _together(subject, fewer, subject.own_part_features),
    }


def _by_subdomain(subject: Subject) -> dict[str, Panel]:
    """The source as the run split it, or would have if its method had sub-domains."""
    config, settings = subject.config.copy(), subject.config["data"].copy()
    settings["sources"] = subject.sources
    config.update({"method": compose(["method=sug"])["method"], "target": None, "init_from": None, "data": settings})
    groups = [subject.sample(group) for group in training_groups(plan(config, benchmark=subject.benchmark, known=()))]
    names = [f"sub-domain {number}" for number, group in enumerate(groups, 1) for _ in range(len(group))]
    return {subject.name: _embedded(np.concatenate([*map(subject.shape_features, groups)]), names)}


def confusion(subjects: Sequence[Subject]) -> Figure:
    def matrix(subject: Subject, domain: str) -> tuple[list[str], Any]:
        objects = subject.objects(domain)
        guesses, rejects = subject.answers(objects).guesses, subject.classifier.rejects
        return subject.classes, accuracies(guesses, objects, subject.classes, rejects)["confusion"]

    return plots.confusion_matrices(
        [{f"{s.name}\n{domain}": matrix(s, domain) for domain in s.domains} for s in subjects]
    )


def errors(subject: Subject) -> Figure:
    """Up to `limit` of each domain's wrongly classified objects, the most confident first."""
    titled = {}
    for domain in subject.domains:
        objects = subject.objects(domain)
        answers = subject.answers(objects)
        shown = find_mistakes(answers, objects, subject.classes, subject.limit)
        wrong = np.count_nonzero(answers.guesses.numpy() != objects.labels)
        part = f"; the {len(shown)} most confident" if len(shown) < wrong else ""
        titled[f"{domain}: {wrong} of {len(objects)} wrong{part}"] = shown
    return plots.mistake_grids(titled)


def classes(subject: Subject) -> Figure:
    counts = {domain: Counter(_class_names(subject, subject.objects(domain, "train"))) for domain in subject.domains}
    return class_shares(counts)


def _scales(subject: Subject) -> dict[str, Callable[[Objects], np.ndarray]]:
    """PDG's three: the shape, and parts of a quarter and an eighth of it."""
    points = subject.config["data"]["num_points"]
    return {
        "whole shape": lambda objects: subject.part_features(objects, 1, points),
        f"8 parts of {points // 4} points": lambda objects: subject.part_features(objects, 8, points // 4),
        f"16 parts of {points // 8} points": lambda objects: subject.part_features(objects, 16, points // 8),
    }


def distance(subject: Subject) -> Figure:
    """Between the first domain and each other."""
    (source, ours), *others = _samples(subject).items()
    if not others:
        raise UserError("The A-distance is between two domains. Name them with --domains SOURCE,TARGET.")
    labels, panels = np.unique(ours.labels), {f"{source} against {target}": dict[str, Any]() for target, _ in others}
    for scale, features in _scales(subject).items():
        s = features(ours)
        for series, (_, theirs) in zip(panels.values(), others, strict=True):
            t = features(theirs)
            series[scale] = [a_distance(s[ours.labels == label], t[theirs.labels == label]) for label in labels]
    return bars(panels, [subject.classes[label] for label in labels], "A-distance")


def probe(subject: Subject) -> Figure:
    """A linear SVM learns from the first domain's training split."""
    training, tests = subject.sample(subject.objects(subject.domains[0], "train")), _samples(subject)
    if len(np.unique(training.labels)) < 2:
        raise UserError("A linear probe needs at least two classes.")
    series = {}
    for scale, features in _scales(subject).items():
        classify = voting_probe(features(training), training.labels)
        series[scale] = [100 * np.mean(classify(features(objects)) == objects.labels) for objects in tests.values()]
    title = f"Linear SVM trained on {subject.domains[0]}; parts vote"
    return bars({title: series}, [*tests], "accuracy on the sample, %")


def _one_of_each(subject: Subject, domain: str, labels: Sequence[int]) -> list[np.ndarray | None]:
    objects, random = subject.objects(domain), np.random.default_rng(subject.config["seed"])
    members = (np.flatnonzero(objects.labels == label) for label in labels)
    return [objects[random.choice(rows, 1)].points()[0].numpy() if len(rows) else None for rows in members]


def _pictured(subject: Subject, domains: Sequence[str], most: int) -> list[int]:
    labels = sorted({int(label) for domain in domains for label in np.unique(subject.objects(domain).labels)})
    if len(labels) > most and not subject.only_classes:
        say(f"Showing {most} of {len(labels)} classes. Choose them with --classes.")
        return labels[:most]
    return labels


def gallery(subject: Subject) -> Figure:
    """A row for each domain. If the augmentation is a virtual scan, the first is followed by its scans."""
    labels = _pictured(subject, subject.domains, _MOST_PICTURED)
    first, *others = subject.domains
    rows = {first: _one_of_each(subject, first, labels)}
    if isinstance(scanner := build(subject.config["augment"]).corruption, VirtualScan):
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(subject.config["seed"])
            for views in range(0 if scanner.room else 1, scanner.num_tasks):
                rows[f"simulated, {views} view{'s' * (views > 1)}" if views else "simulated room"] = [
                    None
                    if cloud is None
                    else normalise(scanner(normalise(torch.tensor(cloud)[None]), torch.tensor([views])))[0].numpy()
                    * radii_of(cloud)
                    for cloud in rows[first]
                ]
    rows |= {domain: _one_of_each(subject, domain, labels) for domain in others}
    return plots.cloud_grid(rows, [subject.classes[label] for label in labels])


def _task_names(spec: Spec, augment: Augment) -> list[str]:
    if isinstance(augment.corruption, MetaSetsTasks):
        kinds = ("density", "dropping", "occlusion")
        return [f"{kind} {strength}" for kind in kinds for strength in spec["corruption"][kind]]
    return [f"corruption {task}" for task in range(1, augment.corruption.num_tasks if augment.corruption else 0)]


def augmentations(subject: Subject) -> Figure:
    """Each of the augmentation's corruptions, left in the object's own pose, then whole draws of it."""
    augment, domain = build_augment(subject.config["augment"], subject.config, "augment"), subject.domains[0]
    labels = _pictured(subject, [domain], 4)
    points = torch.from_numpy(np.stack([cloud for cloud in _one_of_each(subject, domain, labels) if cloud is not None]))
    views = {"original": points}
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(subject.config["seed"])
        for task, name in enumerate(_task_names(subject.config["augment"], augment), 1):
            views[name] = augment.views(points, torch.full((len(points),), task)).unposed
        views |= {f"full draw {draw}": augment(points) for draw in (1, 2, 3)}
    rows = {subject.classes[label]: [view[row].numpy() for view in views.values()] for row, label in enumerate(labels)}
    return plots.cloud_grid(rows, [*views])


@torch.no_grad()
def parts(subject: Subject) -> Figure:
    """An object's parts, best first, then the whole object with each point coloured by the mean of its parts."""
    model = subject.model
    if not isinstance(model, PartClassifier):
        raise UserError(f"{subject.name} has no parts. Name a run of method=pdg.")
    rows, values = {}, {}
    labels = _pictured(subject, subject.domains, 2)
    for domain in subject.domains:
        for label, cloud in zip(labels, _one_of_each(subject, domain, labels), strict=True):
            if cloud is not None:
                found = model.parts(torch.from_numpy(cloud)[None].to(subject.device))
                scores, order = found.scores[0].sort(descending=True)
                shaded = scores[:, None].where(found.members[0, order], torch.nan).cpu()
                name = f"{domain}\n{subject.classes[label]}"
                values[name] = [shaded.nanmean(0).numpy(), *shaded.numpy()]
                rows[name] = [cloud] * len(values[name])
    titles = ["all parts", *(f"part {rank + 1}" for rank in range(model.num_parts))]
    return plots.cloud_grid(rows, titles, values, "part score")
