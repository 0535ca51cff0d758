"""Builds objects from plain `{_target_: ..., setting: ...}` mappings, as configs and checkpoints hold them."""

import hashlib
import inspect
import json
import pkgutil
from collections.abc import Iterator
from typing import Any

from pointdg.errors import UserError

# The arguments of a class that only its `_target_` names, so that `build` checks them and mypy can't.
Spec = dict[str, Any]

_SCALARS: dict[Any, tuple[type, ...]] = {bool: (bool,), int: (int,), float: (int, float)}


def locate(spec: Spec) -> Any:
    if not isinstance(spec.get("_target_"), str):
        raise UserError(f"The settings {spec} need a _target_, the dotted name of their class.")
    try:
        return pkgutil.resolve_name(spec["_target_"])
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(f"Can't import {spec['_target_']}: {error}. Is its package installed?") from error


def build(spec: Any, **extra: Any) -> Any:
    """Call the spec's target with its settings, themselves built. Anything else is returned as it is."""
    if not (isinstance(spec, dict) and "_target_" in spec):
        return spec
    target = locate(spec)
    for name in spec.keys() & extra.keys():
        raise UserError(f"pointdg itself gives {spec['_target_']} its {name}. Remove that setting.")
    settings = {name: build(value) for name, value in spec.items() if name != "_target_"} | extra
    try:
        signature = inspect.signature(target)
        signature.bind(**settings)
    except TypeError as error:
        raise UserError(f"Wrong settings for {spec['_target_']}: {error}.") from error
    for name, value in settings.items():
        wanted: Any = signature.parameters[name].annotation if name in signature.parameters else None
        if wanted in _SCALARS and type(value) not in _SCALARS[wanted]:
            raise UserError(
                f"The setting {name} of {spec['_target_']} must be of type {wanted.__name__}, not {value!r}."
            )
    try:
        return target(**settings)
    except TypeError as error:
        # A subclass hands the settings that it doesn't know on to its base.
        if not any(f"unexpected keyword argument '{name}'" in str(error) for name in settings):
            raise
        raise UserError(f"Wrong settings for {spec['_target_']}: {error}.") from error


def accepts(target: Any, argument: str) -> bool:
    return argument in inspect.signature(target).parameters


def nested_specs(spec: Any) -> Iterator[Spec]:
    """Every spec within plain containers, at any depth."""
    if isinstance(spec, dict) and "_target_" in spec:
        yield spec
    for value in spec.values() if isinstance(spec, dict) else spec if isinstance(spec, list) else ():
        yield from nested_specs(value)


def digest(*values: Any) -> str:
    """A stable hash of plain containers."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]
