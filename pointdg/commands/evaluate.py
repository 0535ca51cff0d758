"""Score a checkpoint on any data, matching classes by name. Objects that it trained on are left out.

pointdg evaluate best.ckpt benchmark=folder data.root=my_scans --robustness
"""

import json
from argparse import ArgumentParser, Namespace

from pointdg import ops
from pointdg.commands.arguments import add_checkpoint, require_among
from pointdg.config.compose import compose
from pointdg.config.data import open_benchmark
from pointdg.config.overrides import override_for
from pointdg.errors import UserError
from pointdg.inference.checkpoint import Checkpoint
from pointdg.inference.classifier import Classifier
from pointdg.inference.evaluation import evaluate
from pointdg.inference.scoring import seen_by
from pointdg.report.summary import print_accuracy, print_robustness
from pointdg.training.devices import devices

_READ = r"benchmark|data\.(root|cache_dir|sources|num_points|align|up|clean|columns|units|target_split)|data(?==)"


def add_arguments(parser: ArgumentParser) -> None:
    add_checkpoint(parser)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="benchmark= and data.* as for train")
    parser.add_argument("--domain", action="append", default=[], help="score only this domain; may be repeated")
    parser.add_argument("--robustness", action="store_true", help="also under occlusion, thinning, noise and tilt")
    parser.add_argument("--json", action="store_true", help="print everything, confusion matrices too, as JSON")


def run(arguments: Namespace) -> None:
    require_among(arguments.overrides, _READ, "evaluate")
    ops.reuse_freed_memory()
    checkpoint = Checkpoint.read(arguments.checkpoint)
    stored = [
        override_for(f"data.{key}", checkpoint.preprocessing.get(key)) for key in ("num_points", "align", "clean")
    ]
    stored += [f"data.{key}=true" for key in ("keep_scale", "remove_background") if checkpoint.preprocessing.get(key)]
    config = compose([*stored, *arguments.overrides], arguments.config_dir)
    if config["data"]["units"] and not config["data"]["keep_scale"]:
        raise UserError("data.units would do nothing: this model does not keep the scale. Remove it.")
    classifier = Classifier(checkpoint, arguments.trust, arguments.votes).to(devices(config)[0])
    benchmark, seen = open_benchmark(config), seen_by(checkpoint)
    sources = config["data"]["sources"] or [name for name in seen.sources if name in benchmark.domains]
    seed = config["seed"] if arguments.robustness else None
    scored = evaluate(classifier, seen, benchmark, sources, arguments.domain, config["data"]["target_split"], seed)
    if arguments.json:
        print(json.dumps(scored, indent=1))
        return
    print_accuracy(scored)
    if arguments.robustness:
        print_robustness(scored)
