"""The table that ends a run or an evaluation."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from pointdg.errors import printable, say
from pointdg.inference.scores import Accuracy, Scored, omissions

if TYPE_CHECKING:  # `predict` prints tables too, and need not wait for pydantic.
    from pointdg.runs import Results, Tracked


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> None:
    """Cells are never markup and never cut. Those after the first `text_columns` are aligned right."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for index, title in enumerate(header):
        table.add_column(Text(printable(title, keep="\n")), justify="left" if index < text_columns else "right")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    Console(width=10_000).print(table)


def print_accuracy(scored: Scored, tracked: "Mapping[str, Tracked] | None" = None) -> None:
    header = ["domain", "role", "split", "objects", "overall %", "class mean %", "confidence %", "calibration error"]
    rows = []
    for domain, scores in scored["accuracy"].items():
        confidence, error = scores["mean_confidence"], scores["calibration_error"]
        figures = [f"{scores['overall']:.1f}", f"{scores['class_mean']:.1f}"]
        figures += ["", ""] if confidence is None else [f"{100 * confidence:.1f}", f"{error:.3f}"]
        if tracked and domain in tracked:
            figures += [f"{each['overall']:.1f}" for each in (tracked[domain]["last_five"], tracked[domain]["oracle"])]
        rows.append([domain, scores["role"], scores["split"], str(scores["count"]), *figures])
    if rows:
        print_table(header + (["last five %", "best epoch (oracle) %"] if tracked else []), rows, text_columns=3)
    if scored["rejection"]:
        print_table(["rejected as unknown", "of the model's classes", "of other classes"], _rejection_rows(scored))
    for sentence in omissions(scored):
        say(sentence)


def _rejection_rows(scored: Scored) -> Iterator[list[str]]:
    for domain, each in scored["rejection"].items():
        counts = (each["known_rejected"], each["known"]), (each["unknown_rejected"], each["unknown"])
        yield [domain, *(f"{part} of {whole} ({part / whole:.1%})" if whole else "" for part, whole in counts)]


def print_run(results: "Results") -> None:
    config, selection = results["config"], results["selection"]
    sources = " and ".join(config["data"]["sources"] or ())
    say(
        f"\n{config['choices']['method']} on {config['choices']['backbone']}, {results['setting']} from "
        f"{sources}: epoch {selection['epoch']} of {selection['epochs_trained']}, chosen by {selection['rule']}"
    )
    if (scans := config["data"]["val_scans"]) and selection["val_accuracy"] is not None:
        say(f"Validation: {selection['val_accuracy']:.1f}% of {scans} simulated scans of the training objects.")
    print_accuracy(results, results["tracked"])
    say(_calibration_note(results))
    if results["pretrained"]:
        say(f"The backbone is pretrained on outside data: {results['pretrained']}.")
    if results["data"]["official"] is False:
        say("The class counts are not the official release's, so these scores are not the benchmark's.")
    folder = Path(config["output_dir"] or "")
    say(f"Results{' and best.ckpt' if (folder / 'best.ckpt').exists() else ''} are in {folder}")


def _calibration_note(results: "Results") -> str:
    fitted = results["calibration"]
    if fitted["calibrated"]:
        scans = f"simulated scans of {'training' if results['config']['data']['val_scans'] else 'validation'} objects"
        note = f"The confidence is calibrated on {fitted['scans']} {scans}: temperature {fitted['temperature']:.2f}."
        share = results["config"]["calibration"]["reject"]
        return note + (f" The strangest {100 * share:g}% of those would be unknown." if share else "")
    asked = results["config"]["calibration"]["augment"]
    return f"The confidence is not calibrated{': there are no validation objects' if asked else ''}."


def print_robustness(scored: Scored) -> None:
    def cell(scores: Accuracy) -> str:
        return f"{scores['overall']:.1f} / {scores['class_mean']:.1f}"

    domains = scored["accuracy"].values()
    rows = [["clean", "", *map(cell, domains)]]
    for across in zip(*(scores["robustness"] for scores in domains), strict=True):
        rows.append([across[0]["corruption"], f"{across[0]['strength']:g}", *map(cell, across)])
    say("\nOverall / class-mean accuracy under corruptions:")
    print_table(["corruption", "strength", *scored["accuracy"]], rows)
