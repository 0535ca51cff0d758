"""The table that ends a run or an evaluation."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from pointdg.runs import Results


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> None:
    """Cells are never markup and never cut. Those after the first `text_columns` are aligned right."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for index, title in enumerate(header):
        table.add_column(Text(title), justify="left" if index < text_columns else "right")
    for row in rows:
        table.add_row(*map(Text, row))
    Console(width=10_000).print(table)


def print_accuracy(results: Results) -> None:
    tracked = results.get("tracked")
    header = ["domain", "role", "split", "objects", "overall %", "class mean %"]
    rows = []
    for domain, scores in results["accuracy"].items():
        row = [domain, scores["role"], scores["split"], str(scores["count"])]
        row += [f"{scores[metric]:.1f}" for metric in ("overall", "class_mean")]
        if tracked and domain in tracked:
            row += [f"{tracked[domain][figure]['overall']:.1f}" for figure in ("last_five", "oracle")]
        rows.append(row)
    print_table(header + (["last five %", "best epoch (oracle) %"] if tracked else []), rows, text_columns=3)
    for domain, scores in results["accuracy"].items():
        if scores["other_classes"]:
            print(f"{domain}: {scores['other_classes']} objects of classes that the model lacks were left out.")
    for domain, reason in results["unscored"].items():
        print(f"{domain} was not scored: {reason}.")


def print_run(results: Results) -> None:
    config, selection = results["config"], results["selection"]
    print(
        f"\n{config['choices']['method']} on {config['choices']['backbone']}, {results['setting']} from "
        f"{' and '.join(config['data']['sources'])}: epoch {selection['epoch']} of {selection['epochs_trained']}, "
        f"chosen by {selection['rule']}"
    )
    print_accuracy(results)
    if results["data"]["official"] is False:
        print("The class counts are not the official release's, so these scores are not the benchmark's.")
    print(f"Results and best.ckpt are in {config['output_dir']}")


def print_robustness(results: Results) -> None:
    def cell(scores: Results) -> str:
        return f"{scores['overall']:.1f} / {scores['class_mean']:.1f}"

    domains = results["accuracy"].values()
    rows = [["clean", "", *map(cell, domains)]]
    for across in zip(*(scores["robustness"] for scores in domains), strict=True):
        rows.append([across[0]["corruption"], f"{across[0]['strength']:g}", *map(cell, across)])
    print("\nOverall / class-mean accuracy under corruptions:")
    print_table(["corruption", "strength", *results["accuracy"]], rows)
