"""Draw a figure of trained runs, on their own data unless overrides name other, or of a data set alone.

pointdg figure tsne outputs/RUN outputs/OTHER_RUN --by domain
pointdg figure distance outputs/RUN --domains modelnet,scannet --out distance.pdf
pointdg figure errors outputs/RUN --domains scannet
pointdg figure gallery benchmark=folder data.root=my_data
"""

import re
from argparse import ArgumentParser, Namespace
from pathlib import Path

from pointdg.commands.arguments import names, require_among
from pointdg.errors import UserError, require_choice, say
from pointdg.files import write_bytes

KINDS = {
    "tsne": "features in the plane, --by class, domain, subdomain or part (one or more runs)",
    "confusion": "a confusion matrix for each domain (one or more runs)",
    "errors": "each domain's wrongly classified objects, the most confident first (one run)",
    "distance": "A-distance per class, of shape and of part features (one run)",
    "probe": "accuracy of a linear SVM on shape and on part features (one run)",
    "parts": "parts coloured by their score (one run of method=pdg)",
    "classes": "the class distribution of each domain (data)",
    "gallery": "an object of each class in each domain (data)",
    "augmentations": "objects under each corruption and pose of augment=NAME (data)",
}
_MOST_ERRORS = 120


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("kind", choices=KINDS, metavar="KIND")
    parser.add_argument("inputs", nargs="*", metavar="RUN | KEY=VALUE", help="runs or checkpoints, and overrides")
    parser.add_argument("--by", choices=["class", "domain", "subdomain", "part"], help="what t-SNE colours by")
    parser.add_argument("--domains", type=names, default=[], metavar="A,B", help="default: all, the source first")
    parser.add_argument("--classes", type=names, default=[], metavar="A,B", help="default: all")
    parser.add_argument("--limit", type=int, help="objects per domain: 400 for tsne, distance and probe, 18 for errors")
    parser.add_argument("-o", "--out", help="a .png, .pdf or .svg file (default: figures/KIND.png, in the first run)")
    parser.add_argument("--trust", action="store_true", help="let a run import classes from outside pointdg")
    parser.epilog = "kinds:\n" + "\n".join(f"  {kind:15}{summary}" for kind, summary in KINDS.items())


def run(arguments: Namespace) -> None:
    kind, by = arguments.kind, arguments.by or "class"
    overrides = [text for text in arguments.inputs if re.match(r"[+\w.]+=", text) and not Path(text).exists()]
    paths = [text for text in arguments.inputs if text not in overrides]
    if len(paths) > 1 and kind not in ("tsne", "confusion"):
        raise UserError(f"The figure {kind} is of one run, not {len(paths)}.")
    if not paths and "(data)" not in KINDS[kind]:
        raise UserError(f"The figure {kind} needs a model. Name a run's folder or its best.ckpt.")
    if arguments.by and kind != "tsne":
        raise UserError("--by is for tsne alone.")
    limit = (18 if kind == "errors" else 400) if arguments.limit is None else arguments.limit
    if limit < 1:
        raise UserError(f"--limit must be at least 1, not {limit}.")
    if kind == "errors" and limit > _MOST_ERRORS:
        raise UserError(f"errors draws at most {_MOST_ERRORS} objects of a domain. The run's predictions.csv has all.")

    require_among(overrides, "benchmark|data|augment|method(?==)", "figure")

    from pointdg.config.compose import Composer
    from pointdg.figures import kinds as figures
    from pointdg.figures.subject import Subject, load_subject, run_folder
    from pointdg.report import plots
    from pointdg.report.titles import FIGURE_TITLES, run_title

    name = f"tsne_{by}" if kind == "tsne" else kind
    out = Path(arguments.out or (run_folder(paths[0]) if paths else Path()) / "figures" / f"{name}.png").expanduser()
    require_choice("picture format", out.suffix.lower(), [".png", ".pdf", ".svg"])
    subjects: list[Subject] = []
    for path in paths or [None]:
        title, config, checkpoint = load_subject(path, overrides, Composer(arguments.config_dir), arguments.trust)
        if path and title == run_folder(path).name:
            title = run_title(run_folder(path))
        title = f"{title} ({len(subjects) + 1})" if any(title == subject.name for subject in subjects) else title
        subjects.append(
            Subject(title, config, checkpoint, limit, arguments.domains, arguments.classes, arguments.trust)
        )
    with plots.style():
        if kind == "tsne":
            figure = figures.tsne(subjects, by)
        else:
            figure = getattr(figures, kind)(subjects if kind == "confusion" else subjects[0])
        of_one = "" if kind in ("tsne", "confusion") else f"\n{subjects[0].name}"
        figure.suptitle(plots.label(FIGURE_TITLES[name] + of_one), weight="bold")
        picture = plots.encoded(figure, out.suffix[1:].lower())
    write_bytes(out, picture)
    say(f"Wrote {out}")
