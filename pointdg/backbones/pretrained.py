"""Weights from the Hugging Face hub, or from a folder."""

import logging
from pathlib import Path

from torch import Tensor

from pointdg.errors import UserError

WEIGHTS = "model.safetensors"


def read_weights(name: str) -> dict[str, Tensor]:
    """`name` is a folder that holds model.safetensors, or else a model on the hub."""
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    folder = Path(name).expanduser()
    is_local = folder.exists() or name.startswith((".", "~")) or folder.is_absolute()
    path = folder / WEIGHTS if is_local else _download(name)
    if not path.is_file():
        raise UserError(f"There is no {path}. Set backbone.pretrained to the folder that holds {WEIGHTS}.")
    try:
        return load_file(path)
    except SafetensorError as error:
        raise UserError(f"{path} is damaged or cut short. Delete it, and download it again.") from error


def _download(name: str) -> Path:
    from huggingface_hub import hf_hub_download

    logger = logging.getLogger("huggingface_hub")
    level = logger.level
    logger.setLevel(logging.ERROR)  # It would report each of five retries.
    try:
        return Path(hf_hub_download(name, WEIGHTS))
    except Exception as error:  # The hub's errors, its HTTP library's and the disk's share no other base.
        cause = str(error.__cause__ or error).strip().partition("\n")[0].partition(". ")[0] or type(error).__name__
        raise UserError(
            f"Can't download {name} from the Hugging Face hub ({cause}). Check the name and the connection, or put its "
            f"{WEIGHTS} in a folder and set backbone.pretrained=FOLDER. backbone=multiview needs no download."
        ) from error
    finally:
        logger.setLevel(level)
