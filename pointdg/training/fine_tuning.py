"""Starts a model from a checkpoint's weights."""

from torch import nn

from pointdg.errors import UserError
from pointdg.inference.checkpoint import Checkpoint


def load_weights(model: nn.Module, classes: list[str], checkpoint: Checkpoint) -> None:
    """The backbone must be the same. Of the rest, all that fits is taken, and the classes are matched by name."""
    old, new = checkpoint.state_dict, model.state_dict()
    backbones = [{k: v.shape for k, v in state.items() if k.startswith("backbone.")} for state in (old, new)]
    if backbones[0] != backbones[1]:
        settings = ", ".join(f"{name}: {value}" for name, value in checkpoint.model["backbone"].items())
        raise UserError(f"init_from has another backbone. Choose the same one, with its settings ({settings}).")
    for name in new.keys() & old.keys():
        if name.endswith(("classes.weight", "classes.bias")):
            for label in set(classes) & set(checkpoint.classes) if new[name].shape[1:] == old[name].shape[1:] else ():
                new[name][classes.index(label)] = old[name][checkpoint.classes.index(label)]
        elif new[name].shape == old[name].shape:
            new[name].copy_(old[name])
