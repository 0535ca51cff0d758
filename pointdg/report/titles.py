"""What figures and runs are called for a reader."""

from contextlib import suppress
from pathlib import Path

from pointdg.errors import UserError
from pointdg.runs import read_results

# By the name that a figure's file has by default.
FIGURE_TITLES = {
    "tsne_class": "t-SNE of the features, by class",
    "tsne_domain": "t-SNE of the features, by domain",
    "tsne_subdomain": "t-SNE of the source's features, by sub-domain",
    "tsne_part": "t-SNE of the features of shapes and of parts",
    "confusion": "Confusion matrices",
    "errors": "Wrongly classified objects",
    "distance": "A-distance between domains, by class",
    "probe": "Linear probes of shape and part features",
    "parts": "Parts and their scores",
    "classes": "Classes of each domain's training objects",
    "gallery": "An object of each class in each domain",
    "augmentations": "Objects under the augmentation",
}


def run_title(folder: Path) -> str:
    """As "SUG on DGCNN, from modelnet, seed 0". A folder that the user named keeps its name."""
    with suppress(UserError):
        results = read_results(folder)
        config = results["config"]
        if folder.name.endswith(results["id"][:8]):
            method, backbone = (spec["_target_"].rpartition(".")[2] for spec in (config["method"], config["backbone"]))
            return f"{method} on {backbone}, from {'+'.join(config['data']['sources'] or ())}, seed {config['seed']}"
    return folder.name


def picture_title(path: Path) -> str:
    """For a file in a folder figures/."""
    return f"{FIGURE_TITLES.get(path.stem, path.stem.replace('_', ' '))}: {run_title(path.parents[1])}"
