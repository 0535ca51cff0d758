"""logger=wandb. It copies what a run's files say, so a resumed run or one on several devices looks like any other."""

import csv
import os
import secrets
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from pointdg.errors import UserError, require_choice
from pointdg.experiment.config import Config
from pointdg.experiment.plan import Run
from pointdg.files import write_text
from pointdg.report.table import Table
from pointdg.runs import METRICS, PREDICTIONS, as_text, read_metrics, read_results

_ID, _LOGGED = "wandb/id", "wandb/logged"


def unlogged(config: Config) -> bool:
    """Whether a planned run is to be logged, and has not been to its end."""
    return config["logger"]["name"] == "wandb" and not Path(config["output_dir"], _LOGGED).exists()


@contextmanager
def dashboard(run: Run) -> Iterator[Callable[..., None]]:
    """Yields a function that logs the epochs that are new. The results are logged when the block ends."""
    if not unlogged(run.config):
        yield lambda *_: None
        return
    if not (run.folder / _ID).exists():
        write_text(run.folder / _ID, secrets.token_hex(8))
    identity = {"id": (run.folder / _ID).read_text(), "name": run.folder.name, "job_type": "train"}
    with _session(run.config, run.folder, config=run.config, **identity) as session:
        logged = session.step - 1 if session.resumed else 0

        def log_epochs(*_: Any) -> None:
            nonlocal logged
            for row in read_metrics(run.folder)[max(logged, 0) :] if (run.folder / METRICS).exists() else ():
                logged = int(row["epoch"])
                session.log(row, step=logged, commit=True)

        yield log_epochs
        log_epochs()
        _log_results(session, run)
    write_text(run.folder / _LOGGED, "")


def log_tables(config: Config, tables: Sequence[Table], folder: Path) -> None:
    """A sweep's final tables, each as a run of its own in its experiment's group."""
    for table in tables if config["logger"]["name"] == "wandb" else ():
        choices = config["choices"] | {"experiment": table.name if table.name != "runs" else None}
        about = {"name": table.title, "job_type": "report", "notes": "\n".join(table.notes)}
        with _session(config | {"choices": choices}, folder, **about) as session:
            import wandb

            grid = table.grid(repeat_labels=True)
            session.log({"table": wandb.Table(columns=[*grid.full_header(": ")], data=grid.rows)})


@contextmanager
def _session(config: Config, folder: Path, /, **arguments: Any) -> Iterator[Any]:
    settings = config["logger"]
    require_choice("logger.mode", settings["mode"], ["offline", "online", "disabled"])
    if settings["mode"] != "online":
        os.environ["WANDB_ERROR_REPORTING"] = "false"  # Otherwise the client may report to its makers, even offline.
    elif "id" in arguments:
        arguments["resume"] = "allow"
    import wandb

    try:
        session = wandb.init(
            dir=folder,
            group=settings["group"] or config["choices"].get("experiment"),
            reinit="create_new",
            settings=wandb.Settings(console="off", quiet=True),
            **{name: settings[name] for name in ("mode", "project", "entity")},
            **arguments,
        )
    except wandb.Error as error:
        raise UserError(f"Can't start wandb: {error} With logger.mode=offline it needs no account.") from error
    try:
        yield session
    except BaseException:
        session.finish(exit_code=1)
        raise
    session.finish()


def _log_results(session: Any, run: Run) -> None:
    import wandb

    results = read_results(run.folder)
    numbers = {as_text(name): number for number, name in enumerate(results["classes"])}
    guesses = defaultdict(list)
    with (run.folder / PREDICTIONS).open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            guesses[row["domain"]].append(numbers[row["predicted"]])

    final: dict[str, Any] = {}
    scores, mistakes = [], []
    for domain, test in run.test_sets.items():
        accuracy, objects, guessed = results["accuracy"][domain], test.objects, guesses[as_text(domain)]
        scores.append([domain, *(accuracy[key] for key in ("role", "count", "overall", "class_mean"))])
        final |= {f"test/{domain}/{key}": accuracy[key] for key in ("overall", "class_mean")}
        final[f"confusion_{[*run.test_sets].index(domain)}"] = wandb.plot.confusion_matrix(
            y_true=objects.labels.tolist(), preds=guessed, class_names=results["classes"], title=domain
        )
        wrong = np.flatnonzero(objects.labels != guessed)
        shown = np.sort(np.random.default_rng(0).permutation(wrong)[: run.config["logger"]["objects"]])
        for index, name, points in zip(shown, objects[shown].names(), objects[shown].points().numpy(), strict=True):
            true, predicted = (results["classes"][label] for label in (objects.labels[index], guessed[index]))
            mistakes.append([domain, name, true, predicted, wandb.Object3D(points)])
    final["accuracy"] = wandb.Table(columns=["domain", "role", "objects", "overall", "class mean"], data=scores)
    final["misclassified"] = wandb.Table(columns=["domain", "object", "class", "predicted", "points"], data=mistakes)
    session.log(final)
