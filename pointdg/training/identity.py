"""A training is known by its settings, its training data and its code, wherever they are kept."""

import ast
import importlib.util
import inspect
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

import pointdg
from pointdg.config.schema import Config
from pointdg.config.settings import reading_settings, training_settings
from pointdg.data.domains import TrainingData
from pointdg.inference.checkpoint import Checkpoint
from pointdg.runs import Identity
from pointdg.specs import digest, locate, nested_specs

SPLITS = "pointdg.data.splits"
_FRAMEWORKS = {"torch", "pytorch_lightning", "lightning", "torchmetrics", *sys.stdlib_module_names}
_INSTALLED = {sysconfig.get_path(kind) for kind in ("stdlib", "purelib", "platlib")}
# By module: its spec, which a reload replaces, its digest and its imports. An edit counts once it is loaded.
_read: dict[str, tuple[object, str, set[str]]] = {}


def identify(config: Config, data: TrainingData) -> Identity:
    """A checkpoint that the config names stands for its weights."""
    settings, reading, code = training_settings(config), reading_settings(config), code_digests(config)
    for key in settings.keys() & {"init_from", "data.split_checkpoint"}:
        settings[key] = f"weights {Checkpoint.read(str(settings[key])).weights_digest}"
    return Identity(
        id=digest(settings, reading, data.fingerprint, code),
        settings=settings,
        reading=reading,
        data=data.fingerprint,
        code=code,
        version=pointdg.__version__,
        trained_by=pointdg.__version__,
        weights=None,
        tracked={},
    )


def code_digests(config: Config) -> dict[str, str]:
    """For the modules of the config's classes, and what they import from their own package or the user's files."""
    used = [config[key] for key in ("method", "model", "backbone", "augment", "optimizer", "scheduler", "callbacks")]  # type: ignore[literal-required]
    digests, waiting = {}, [SPLITS]
    for target in map(locate, nested_specs([*used, config["trainer"].get("callbacks")])):
        if getattr(sys.modules.get(target.__module__), "__file__", None):
            waiting.append(target.__module__)
        else:  # Typed into a notebook.
            functions = filter(inspect.isfunction, [target, *vars(target).values()])
            digests[target.__qualname__] = digest([repr((f.__code__.co_code, f.__code__.co_consts)) for f in functions])
    while waiting:
        name = waiting.pop()
        if name not in digests and name.partition(".")[0] not in _FRAMEWORKS and (path := _source(name)):
            digests[name], imports = _digest_and_imports(name, path)
            waiting += imports
    return dict(sorted(digests.items()))


def _source(name: str) -> str | None:
    """The module's file. One that a function imports when it runs is found without importing it."""
    path = getattr(sys.modules.get(name), "__file__", None)
    with suppress(ImportError, ValueError):
        top, *inner = name.split(".")
        spec = None if name in sys.modules else importlib.util.find_spec(top)
        for part in inner:
            spec = spec and PathFinder.find_spec(f"{spec.name}.{part}", [*(spec.submodule_search_locations or ())])
        path = spec.origin if spec else path
    return path if path and path.endswith(".py") and Path(path).is_file() else None


def _digest_and_imports(name: str, path: str) -> tuple[str, set[str]]:
    """Comments, docstrings and layout don't count."""
    spec = getattr(sys.modules.get(name), "__spec__", None)
    if spec is None or name not in _read or _read[name][0] is not spec:
        tree = ast.parse(Path(path).read_bytes())
        imports = {
            other
            for other in _imports(tree, name if path.endswith("__init__.py") else name.rpartition(".")[0])
            if other.partition(".")[0] in (name.partition(".")[0], "pointdg")
            or not (_source(other) or "").startswith(tuple(_INSTALLED))
        }
        for node in ast.walk(tree):
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
                del node.body[0]
        # The CPU's and the GPU's kernels are loaded on demand, and equal the plain forms.
        imports = {other for other in imports if not other.startswith(("pointdg.ops.cpu", "pointdg.ops.cuda"))}
        _read[name] = spec, digest(ast.unparse(tree)), imports - {"pointdg"}
    return _read[name][1:]


def _imports(tree: Any, package: str) -> Iterator[str]:
    """Each name that might be a module."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (module, *(f"{module}.{alias.name}" for alias in node.names))
