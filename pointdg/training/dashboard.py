"""logger=wandb."""

import csv
import os
import secrets
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from pytorch_lightning.loggers import WandbLogger

from pointdg.config.schema import Config
from pointdg.errors import UserError, require_choice
from pointdg.files import as_text, write_text
from pointdg.runs import PREDICTIONS, Results
from pointdg.specs import accepts
from pointdg.training.plan import Run


class Dashboard(WandbLogger):
    """It is offline unless told otherwise, and shows a run's confusion matrices and misclassified `objects`."""

    def __init__(self, mode: str = "offline", objects: int = 8, **settings: Any) -> None:
        require_choice("logger.mode", mode, ["offline", "online", "disabled"])
        if mode != "online":
            os.environ["WANDB_ERROR_REPORTING"] = "false"  # Otherwise the client may report to its makers.
        import wandb

        for name in settings:
            if not (accepts(WandbLogger, name) or accepts(wandb.init, name)):
                raise UserError(f"Neither WandbLogger nor wandb.init has a setting {name}.")
        quiet = {"settings": wandb.Settings(console="off", quiet=True), "reinit": "create_new"}
        super().__init__(mode=mode, **{"resume": "allow" if mode == "online" else None, **quiet, **settings})  # type: ignore[arg-type]
        self.objects = objects

    def start(self, **defaults: Any) -> Any:
        import wandb

        self._wandb_init |= {name: value for name, value in defaults.items() if not self._wandb_init.get(name)}
        try:
            return self.experiment
        except wandb.Error as error:
            raise UserError(f"Can't start wandb: {error} With logger.mode=offline it needs no account.") from error

    def name_run(self, config: Config, folder: Path) -> None:
        """With an id that lasts, so that a resumed run goes on in the same place."""
        if not (path := folder / "wandb/id").exists():
            write_text(path, secrets.token_hex(8))
        self.start(id=path.read_text(), name=folder.name, job_type="train", group=config["choices"].get("experiment"))

    def log_results(self, run: Run, results: Results) -> None:
        import wandb

        classes, guesses = results["classes"], defaultdict(list)
        numbers = {as_text(name): number for number, name in enumerate(classes)}
        with (run.folder / PREDICTIONS).open(newline="", encoding="utf-8") as file:
            for row in csv.DictReader(file):
                guesses[row["domain"]].append(numbers[row["predicted"]])

        final, scores, mistakes = {}, [], []
        for number, (domain, test) in enumerate(run.test_sets.items()):
            found, objects, guessed = results["accuracy"][domain], test.objects, guesses[as_text(domain)]
            scores.append([domain, found["role"], found["count"], found["overall"], found["class_mean"]])
            final[f"confusion_{number}"] = wandb.plot.confusion_matrix(
                y_true=objects.labels.tolist(), preds=guessed, class_names=classes, title=domain
            )
            shown = np.sort(
                np.random.default_rng(0).permutation(np.flatnonzero(objects.labels != guessed))[: self.objects]
            )
            for index, name, points in zip(shown, objects[shown].names(), objects[shown].points().numpy(), strict=True):
                mistakes.append(
                    [domain, name, classes[objects.labels[index]], classes[guessed[index]], wandb.Object3D(points)]
                )
        accuracy = wandb.Table(columns=["domain", "role", "objects", "overall", "class mean"], data=scores)
        wrong = wandb.Table(columns=["domain", "object", "class", "predicted", "points"], data=mistakes)
        self.experiment.log({**final, "accuracy": accuracy, "misclassified": wrong})
