"""A run's loggers. Lightning gives them the epochs; here they also get the config and the scores."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pytorch_lightning.loggers import CSVLogger, Logger, WandbLogger

from pointdg.config.schema import Config
from pointdg.errors import UserError
from pointdg.files import write_text
from pointdg.runs import read_metrics, read_results
from pointdg.training.building import listed
from pointdg.training.dashboard import Dashboard
from pointdg.training.plan import Run


def build_loggers(config: Config, folder: Path) -> list[Logger]:
    given = config["trainer"].get("logger", True)
    if not given and config["choices"]["logger"] not in ("csv", "none"):
        raise UserError(f"trainer.logger=false would switch logger={config['choices']['logger']} off. Remove one.")
    loggers = listed("logger", config["logger"], Logger, folder) if given else []
    return loggers + listed("trainer.logger", None if given is True else given, Logger, folder)


def _mark(logger: Logger, folder: Path) -> Path:
    return folder / "wandb/logged" if isinstance(logger, WandbLogger) else folder / ".logged" / type(logger).__name__


@contextmanager
def logging_run(run: Run, trained: bool) -> Iterator[list[Logger]]:
    """A run that is already `trained` is logged from its files, to each logger that has not seen it."""
    loggers = build_loggers(run.config, run.folder)
    if trained:
        loggers = [each for each in loggers if not (isinstance(each, CSVLogger) or _mark(each, run.folder).exists())]
    status = "failed"
    try:
        for logger in loggers:
            if isinstance(logger, Dashboard):
                logger.name_run(run.config, run.folder)
            logger.log_hyperparams(dict(run.config))
            for row in read_metrics(run.folder) if trained else ():
                logger.log_metrics(row, step=int(row["epoch"]))
        yield loggers
        results = read_results(run.folder)
        accuracy = results["accuracy"].items()
        scores = {f"test/{name}/overall": each["overall"] for name, each in accuracy}
        for logger in loggers:
            logger.log_metrics(scores | {f"test/{name}/class_mean": each["class_mean"] for name, each in accuracy})
            if isinstance(logger, Dashboard):
                logger.log_results(run, results)
            if not isinstance(logger, CSVLogger):
                write_text(_mark(logger, run.folder), "")
        status = "success"
    finally:
        for logger in loggers:
            logger.finalize(status)
            if isinstance(logger, WandbLogger) and logger._experiment is not None:
                # Otherwise wandb merges a sweep's jobs, and takes a crashed one for finished.
                logger.experiment.finish(exit_code=int(status != "success"))
