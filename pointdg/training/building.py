"""From a config to Lightning's objects: the method, the DataModule and the Trainer."""

import functools
import inspect
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from hydra.errors import InstantiationException
from hydra.utils import UNSAFE_DISABLE_EXECUTION_CHECKS, instantiate
from lightning_fabric.utilities.exceptions import MisconfigurationException
from omegaconf.errors import OmegaConfBaseException
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import ProgressBar
from pytorch_lightning.loggers import Logger
from pytorch_lightning.plugins import CheckpointIO, ClusterEnvironment
from pytorch_lightning.plugins.environments import LightningEnvironment

from pointdg.backbones.base import Backbone
from pointdg.backbones.frame import Frame
from pointdg.config.compose import RUN_FOLDER
from pointdg.config.schema import Config
from pointdg.data.batches import Objects
from pointdg.data.domains import TrainingData
from pointdg.data.module import DomainData
from pointdg.errors import UserError
from pointdg.inference.checkpoint import Checkpoint
from pointdg.methods.base import Method
from pointdg.specs import Spec, accepts, build, locate
from pointdg.training.callbacks import AtomicCheckpointIO, Progress
from pointdg.training.devices import devices, fastest_precision
from pointdg.training.fine_tuning import load_weights
from pointdg.transforms.augment import Augment

_TIMING = ("interval", "frequency", "monitor")


def model_spec(config: Config) -> Spec:
    for name in config["model"].keys() & {"backbone", "head"}:
        raise UserError(f"model.{name} would do nothing. Set {name} itself.")
    return {**config["model"], "backbone": config["backbone"], "head": config["head"]}


def build_method(config: Config, class_counts: torch.Tensor, num_groups: int) -> Method:
    optimizer, scheduler = dict(config["optimizer"]), dict(config["scheduler"])
    final_lr, timing = optimizer.pop("final_lr", 0.0), {key: scheduler.pop(key) for key in _TIMING if key in scheduler}
    if config["scheduler"] and accepts(locate(scheduler), "final_lr"):
        scheduler.setdefault("final_lr", final_lr)
    torch.manual_seed(config["seed"])
    return build(
        config["method"],
        model=build(model_spec(config), num_classes=len(class_counts)),
        augment=build(config["augment"]),
        class_counts=class_counts,
        optimizer=_factory(optimizer),
        scheduler=_factory(scheduler) if scheduler else None,
        scheduler_settings=timing,
        num_groups=num_groups,
        adapting=config["target"] is not None,
    )


def _factory(spec: Spec) -> functools.partial[Any]:
    arguments = {name: value for name, value in spec.items() if name not in ("_target_", "_partial_")}
    factory = functools.partial(locate(spec), **instantiated(arguments, Path()))
    try:
        later = {"total_steps": 1} if accepts(factory.func, "total_steps") else {}
        inspect.signature(factory.func).bind(None, **factory.keywords, **later)
    except TypeError as error:
        raise UserError(f"Wrong settings for {spec['_target_']}: {error}.") from error
    return factory


def build_modules(config: Config, data: TrainingData, groups: Sequence[Objects]) -> tuple[Method, DomainData]:
    labels, settings = np.concatenate([group.labels for group in groups]), config["data"]
    counts = torch.bincount(torch.from_numpy(labels[labels >= 0]), minlength=len(data.classes))
    method = build_method(config, counts, len(groups))
    if config["init_from"]:
        load_weights(method.model, data.classes, Checkpoint.read(config["init_from"]))
    else:
        for backbone in (module for module in method.model.modules() if isinstance(module, Backbone)):
            backbone.load_pretrained()
    give_frame(method, config, data.radii if settings["keep_scale"] else [])
    batches = method.augment, settings["batch_size"], config["seed"], method.views, method.view_tasks
    epochs = settings["epoch_counts"], method.balanced
    dense = [data.densely(group) for group in groups]
    return method, DomainData(
        dense,
        data.validation,
        *batches,
        *epochs,
        steps=settings["epoch_steps"],
        scans=data.scans,
        decoys=getattr(method, "decoys", None),
        validates_on_scans=bool(settings["val_scans"]),
    )


def give_frame(method: Method, config: Config, radii: Sequence[float]) -> None:
    """The `radii` of the classes count if the scale is kept."""
    settings = config["data"]
    if frame := Frame.of(radii if settings["keep_scale"] else [], bool(settings["any_orientation"])):
        frame.fit_to(method.model)
    if settings["keep_scale"]:
        _keep_scale(method)


def build_augment(spec: Spec, config: Config, setting: str) -> Augment:
    augment = build(spec)
    if not callable(augment):
        raise UserError(f"{setting} needs a _target_, as the files of augment/ have.")
    if config["data"]["keep_scale"]:
        _keep_scale(augment)
    return augment


def _keep_scale(module: torch.nn.Module) -> None:
    for augment in (each for each in module.modules() if isinstance(each, Augment)):
        augment.keep_scale()


def instantiated(node: Any, folder: Path) -> Any:
    """Hydra's `instantiate`, for a run in this folder."""

    def placed(node: Any) -> Any:
        if isinstance(node, dict):
            return {key: placed(value) for key, value in node.items()}
        if isinstance(node, str):
            return node.replace(RUN_FOLDER, str(folder)).replace("${", "\\${")
        return [*map(placed, node)] if isinstance(node, list) else node

    try:
        # These specs come from the user's own command line and files, never from a checkpoint.
        trusted: Any = {"_execution_whitelist_": UNSAFE_DISABLE_EXECUTION_CHECKS}
        return instantiate({"node": placed(node)}, _convert_="all", **trusted)["node"]
    except (InstantiationException, OmegaConfBaseException, MisconfigurationException, TypeError, ValueError) as error:
        told = " ".join([str(error), *getattr(error, "__notes__", ())])
        raise UserError(" ".join(told.replace("full_key: node", "at ").split())) from error


def listed(setting: str, node: Any, kind: type | tuple[type, ...], folder: Path) -> list[Any]:
    """The objects of one spec, a list of them, or a mapping of them by name."""
    specs = [*node.values()] if isinstance(node, dict) and "_target_" not in node else node
    found = [instantiated(spec, folder) for spec in (specs if isinstance(specs, list) else [specs]) if spec]
    for each in found:
        if not isinstance(each, kind):
            raise UserError(f"{setting} must name classes of pytorch_lightning's kind by _target_, not {each!r}.")
    return found


def shows_bar(config: Config) -> bool:
    return bool(config["trainer"]["enable_progress_bar"]) and sys.stdout.isatty()


def build_trainer(
    config: Config, folder: Path, callbacks: Sequence[Callback] = (), loggers: Sequence[Logger] = (), **defaults: Any
) -> Trainer:
    """The config's trainer settings win over the `defaults`, and its callbacks follow the given ones."""
    given = {key: value for key, value in config["trainer"].items() if key != "logger"}
    kind = locate({"_target_": given.pop("_target_", "pytorch_lightning.Trainer")})
    callbacks = [*callbacks, *listed("callbacks", config["callbacks"], Callback, folder)]
    callbacks += listed("trainer.callbacks", given.pop("callbacks", None), Callback, folder)
    own_bar = any(isinstance(callback, ProgressBar) for callback in callbacks)
    callbacks += [Progress()] if shows_bar(config) and not own_bar else []
    plugins = listed("trainer.plugins", given.pop("plugins", None), object, folder)
    # One machine, whatever the environment suggests: a sweep's launcher deals with Slurm.
    for base, ours in ((CheckpointIO, AtomicCheckpointIO()), (ClusterEnvironment, LightningEnvironment())):
        plugins += [] if any(isinstance(plugin, base) for plugin in plugins) else [ours]
    defaults |= {"enable_model_summary": False, "num_sanity_val_steps": 0, "use_distributed_sampler": False}
    settings = {"default_root_dir": folder, **defaults, **instantiated(given, folder)}
    settings["enable_progress_bar"] = shows_bar(config) or (own_bar and settings["enable_progress_bar"])
    if settings.get("precision") == "auto":
        settings["precision"] = fastest_precision(devices(config)[0])
    try:
        return kind(**settings, callbacks=callbacks, plugins=plugins, logger=[*loggers] or False)
    except (MisconfigurationException, TypeError, ValueError) as error:
        raise UserError(f"Wrong trainer settings: {error}") from error
