"""`pointdg.train` and `pointdg.build`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pointdg.config.checks import require_read
from pointdg.config.compose import Composer
from pointdg.config.experiments import is_table
from pointdg.config.overrides import GROUPS, key_of, override_for, value_of
from pointdg.config.settings import within
from pointdg.data.module import DomainData
from pointdg.errors import UserError
from pointdg.methods.base import Method
from pointdg.runs import Results
from pointdg.training.building import build_modules
from pointdg.training.plan import Run, plan
from pointdg.training.run import execute
from pointdg.training.subdomains import training_groups


def train(*overrides: str, config_dir: str | Path | None = None, retrain: bool = False, **settings: Any) -> Results:
    """Do what `pointdg train` does.

    Args:
        *overrides: As on the command line.
        config_dir: A folder with your own method/, experiment/, ... files.
        retrain: Train again even if the run is finished.
        **settings: More overrides, as Python values.

    Returns:
        The content of results.json.

    Example:
        results = pointdg.train("data.root=parts", benchmark="folder", source="cad", trainer={"max_epochs": 20})
    """
    return execute(planned(Composer(config_dir), overrides, settings, retrain), retrain)


def build(*overrides: str, config_dir: str | Path | None = None, **settings: Any) -> tuple[Method, DomainData]:
    """A run's method and DataModule, for a Trainer of your own. It takes `train`'s other settings.

    Example:
        method, data = pointdg.build("benchmark=toy", method="sug")
        Trainer(max_epochs=5).fit(method, datamodule=data)
    """
    for key in [*map(key_of, overrides), *settings]:
        if within(key, "trainer", "callbacks", "logger", "selection", "track_targets", "output_dir"):
            raise UserError(f"{key} would do nothing: build makes no Trainer. Give that to your own.")
    run = planned(Composer(config_dir), overrides, settings)
    method, module = build_modules(run.config, run.data, training_groups(run))
    module.tests = {domain: test.objects for domain, test in run.test_sets.items()}
    return method, module


def all_overrides(overrides: Sequence[str], settings: Mapping[str, Any]) -> list[str]:
    written = (
        override_for("++" * (key in GROUPS and isinstance(value, dict)) + key, value) for key, value in settings.items()
    )
    return [*overrides, *written]


def planned(composer: Composer, overrides: Sequence[str], settings: Mapping[str, Any], retrain: bool = False) -> Run:
    overrides = all_overrides(overrides, settings)
    for text in overrides:
        if within(key := key_of(text), "hydra/launcher", "hydra.launcher", "hydra.sweep", "hydra.sweeper"):
            raise UserError(f"{key} is for sweeps. Add -m.")
        if key == "experiment" and is_table(name := str(value_of(text)), composer):
            raise UserError(f"{name} is a table of many runs. Use pointdg.sweeps.sweep.sweep.")
    require_read(overrides, [config := composer(overrides)])
    return plan(config, retrain=retrain)
