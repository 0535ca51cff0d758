"""The devices that the trainer's settings mean, without making a Trainer."""

import torch
from lightning_fabric.utilities.exceptions import MisconfigurationException
from pytorch_lightning.accelerators import AcceleratorRegistry

from pointdg.config.schema import Config
from pointdg.errors import UserError, require_choice


def devices(config: Config) -> list[torch.device]:
    name, wanted = config["trainer"]["accelerator"], config["trainer"]["devices"]
    require_choice("trainer.accelerator", name, ["auto", "cpu", "gpu", "cuda", "mps"])
    kinds = {"auto": ["cuda", "mps", "cpu"], "gpu": ["cuda", "mps"]}.get(name, [name])
    accelerator = next((each for each in map(AcceleratorRegistry.get, kinds) if each.is_available()), None)
    if accelerator is None:
        raise UserError(f"There is no {name} device here. Choose trainer.accelerator=cpu.")
    try:
        chosen = accelerator.parse_devices(accelerator.auto_device_count() if wanted == "auto" else wanted)
        return accelerator.get_parallel_devices(chosen)
    except (MisconfigurationException, TypeError, ValueError) as error:
        raise UserError(f"Wrong trainer.devices: {error}") from error


def fastest_precision(device: torch.device) -> str:
    """What trainer.precision=auto means. Emulated bfloat16 is many times slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        native = device.type == "cpu" and any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))
    return "bf16-mixed" if native else "32-true"


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
