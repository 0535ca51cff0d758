"""Refuses, before any work starts, the settings that are impossible or that would do nothing."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import Field

from pointdg.config.overrides import key_of
from pointdg.config.schema import Config, checked
from pointdg.config.settings import flattened, within
from pointdg.errors import UserError
from pointdg.specs import accepts, locate

_RATE = Annotated[float, Field(ge=0, strict=True)]
_ARGUMENTS: dict[str, Any] = {
    "method.label_smoothing": Annotated[_RATE, Field(le=1)],
    "method.balanced": Annotated[bool, Field(strict=True)],
    **dict.fromkeys(("optimizer.lr", "optimizer.final_lr", "optimizer.weight_decay"), _RATE),
    "scheduler.interval": Literal["epoch", "step"],
    "scheduler.frequency": Annotated[int, Field(ge=1, strict=True)],
    "trainer.max_epochs": Annotated[int, Field(ge=1, strict=True)],
    "trainer.precision": Literal["32-true", "32", 32, "bf16-mixed", "auto"],
    "trainer.num_nodes": Literal[1],
}
_UNHONOURED = {
    "overfit_batches": "each epoch draws its own batches",
    "limit_test_batches": "every test object is scored",
    "limit_predict_batches": "every test object is scored",
    "use_distributed_sampler": "each process draws its own share",
    "sync_batchnorm": "the fused layers keep each process's own statistics",
}
_HYDRA_HONOURED = ("run.dir", "sweep", "launcher", "sweeper.params", "mode", "searchpath", "job.name", "job.config")
# What pointdg does in any case.
_HYDRA_AS_IS = (
    *("hydra.job.chdir=false", "hydra.output_subdir=null", "hydra/sweeper=basic"),
    *(f"hydra/{kind}_logging={choice}" for kind in ("job", "hydra") for choice in ("none", "disabled")),
)
_SOMETIMES_IDLE = (
    *("plateau", "optimizer.final_lr", "data.split", "data.subset", "data.split_checkpoint"),
    *("data.dense_points", "data.epoch_counts", "data.scans_up", "data.scans_columns", "data.scans_units"),
    *("data.units", "data.val_fraction", "calibration.reject", "backbone.t_net_norm", "backbone.t_net_start"),
)
# A recipe may set these for a choice that the user then overrules.
_OF_RECIPES = ("optimizer.final_lr", "backbone.t_net_norm", "backbone.t_net_start")
_DEFAULTS: dict[str, Any] = {
    "data.epoch_counts": "objects",
    "data.val_fraction": 0.1,
    "plateau.epochs": 5,
    "plateau.tolerance": 0.05,
    "data.split.count": 2,
    "data.subset.count": 4,
}


def check_settings(config: Config) -> None:
    for key, shape in _ARGUMENTS.items():
        group, name = key.split(".")
        if name in (arguments := config[group]):  # type: ignore[literal-required]
            checked(shape, arguments[name], key)
    trainer = config["trainer"]
    for name in {"max_epochs", "accelerator", "devices", "enable_progress_bar"} - trainer.keys():
        raise UserError(f"trainer.{name} can't be removed.")
    for name, reason in _UNHONOURED.items():
        if trainer.get(name):
            raise UserError(f"trainer.{name} can't be honoured: {reason}. Remove it.")
    if trainer.get("limit_train_batches") == 0:
        raise UserError("trainer.limit_train_batches=0 would train on nothing.")


def check_hydra(settings: Mapping[str, Any], overrides: Sequence[str]) -> None:
    job, sweeper = settings["job"], settings["sweeper"]
    unusual = {"job.chdir": job["chdir"], "job.env_set": job["env_set"], "callbacks": settings["callbacks"]}
    unusual["output_subdir"] = settings["output_subdir"] not in (".hydra", None)
    unusual |= {"verbose": settings["verbose"], "sweeper": not sweeper["_target_"].endswith(".BasicSweeper")}
    refused = [f"hydra.{key}" for key, value in unusual.items() if value]
    for text in overrides:
        key = key_of(text)
        refused += [] if within(key[6:], *_HYDRA_HONOURED) or text.lower() in _HYDRA_AS_IS else [key]
    if refused:
        honoured = ", ".join(f"hydra.{key}" for key in _HYDRA_HONOURED)
        raise UserError(f"{refused[0]} can't be honoured. Of Hydra's own settings, pointdg takes {honoured}.")


def _idle_settings(config: Config) -> Iterator[tuple[str, str]]:
    """The settings that this run would not read, as groups of keys, each with the reason. It imports the method."""
    data, scheduler = config["data"], config["scheduler"]
    if config["selection"] != "mmd_plateau":
        yield "plateau", "it is for selection=mmd_plateau"
    if config["target"] is not None or not locate(config["method"]).uses_subdomains:
        yield "data.split", "this run has no sub-domains"
    elif data["split"]["by"] is None and len(data["sources"] or ()) > 1:
        yield "data.split", "the sources are the sub-domains unless data.split.by is set"
    if data["subset"]["by"] is None:
        yield "data.subset.count", "it needs data.subset.by"
    if not {data["split"]["by"], data["subset"]["by"]} & {"entropy", "cluster"}:
        yield "data.split_checkpoint", "only the entropy and cluster splits use a model"
    if config["target"] is not None and not locate(config["method"]).takes_scans:
        yield "data.dense_points", "this method puts source and target into one batch"
    if not data["scans"]:
        yield from ((f"data.scans_{name}", "it is for data.scans") for name in ("up", "columns", "units"))
    if not data["keep_scale"]:
        yield from ((f"data.{name}", "it is for data.keep_scale=true") for name in ("units", "scans_units"))
    if data["val_scans"]:
        yield "data.val_fraction", "data.val_scans validates on simulated scans instead"
    if not config["calibration"]["augment"]:
        yield "calibration.reject", "there is no calibration.augment to make scans with"
    if config["backbone"].get("t_nets") is False:
        yield from ((f"backbone.t_net_{name}", "it is for backbone.t_nets=true") for name in ("norm", "start"))
    if data["epoch_steps"]:
        yield "data.epoch_counts", "data.epoch_steps sets the length of an epoch"
    if not (scheduler and accepts(locate(scheduler), "final_lr")):
        yield "optimizer.final_lr", "this scheduler has no final rate"


def require_read(overrides: Sequence[str], configs: Sequence[Config]) -> None:
    """An override that none of the runs would read is a mistake."""
    for key in map(key_of, overrides):
        reasons = [idle_reason(config, key) for config in configs]
        if reasons and all(reasons):
            raise UserError(f"{key} would do nothing: {reasons[0]}. Remove it.")


def idle_reason(config: Config, key: str) -> str | None:
    if not within(key, *_SOMETIMES_IDLE):
        return None
    return next((reason for group, reason in _idle_settings(config) if within(key, group)), None)


def check_method(config: Config) -> None:
    """Whether the method can work under this protocol, and reads every setting that was changed."""
    method, name, trainer = locate(config["method"]), config["choices"]["method"], config["trainer"]
    if config["target"] is not None and not method.uses_target:
        raise UserError(f"method={name} never sees a target, and scores every other domain. Remove target=.")
    if (scans := config["data"]["scans"]) and not method.takes_scans:
        raise UserError(f"method={name} takes no data.scans. Use `pointdg adapt`, or method=self_training.")
    if scans and config["target"] is not None:
        raise UserError("target and data.scans both say what to adapt to. Give only one.")
    if config["target"] is None and not scans and method.uses_target and not method.uses_subdomains:
        other = ", or a folder with data.scans=FOLDER" if method.takes_scans else ""
        raise UserError(f"method={name} adapts to an unlabelled domain. Name it with target=NAME{other}.")
    if config["track_targets"] and (config["data"]["remove_background"] or config["calibration"]["reject"]):
        raise UserError("track_targets can't be honoured: backgrounds go, and objects are rejected, after training.")
    if (config["data"]["keep_scale"] or config["data"]["any_orientation"]) and not getattr(
        method, "takes_any_frame", False
    ):
        raise UserError(
            f"method={name} works on upright clouds in the unit ball, so it can't take data.keep_scale or "
            "data.any_orientation. Use method=virtual_scan or source_only."
        )
    validates = (config["data"]["val_fraction"] or config["data"]["val_scans"]) and trainer.get(
        "limit_val_batches"
    ) != 0
    validates = validates and (trainer.get("check_val_every_n_epoch") or 1) <= trainer["max_epochs"]
    if not validates and (config["selection"] == "source_val" or method.needs_validation):
        fix = "" if method.needs_validation else ", or choose selection=last"
        raise UserError(f"This run needs to validate. Raise data.val_fraction or let the trainer validate{fix}.")
    levels = [config["method"].get(level) for level in ("low", "high")]
    aligns = method.aligns and not all(isinstance(level, dict) and level["loss"] == "none" for level in levels)
    if config["selection"] == "mmd_plateau" and not aligns:
        raise UserError(f"selection=mmd_plateau needs an MMD to watch, and this run of {name} has none.")
    changed = [key for key, value in flattened(config) if value != _DEFAULTS.get(key) and key not in _OF_RECIPES]
    require_read(changed, [config])
