"""Configs as plain dictionaries. OmegaConf takes a hundred times as long, which a sweep of many jobs would feel."""

import re
from collections.abc import Mapping
from typing import Any

Tree = dict[str, Any]


def copied(node: Any) -> Any:
    """Less the resolver `${hydra:...}`, which reads the global state of a job that Hydra itself started."""
    if isinstance(node, dict):
        return {str(key): copied(value) for key, value in node.items()}
    if isinstance(node, list):
        return [*map(copied, node)]
    if isinstance(node, str):
        return node.replace("${hydra:runtime.output_dir}", "${output_dir}").replace("${hydra:", "${hydra.")
    return node


def with_values(tree: Tree, values: Mapping[str, Any]) -> Tree | None:
    """A copy with these values, by dotted name. None unless each replaces a value that is no mapping."""
    tree = copied(tree)
    for key, value in values.items():
        node: Any = tree
        *parents, name = key.split(".")
        for parent in parents:
            node = node.get(parent) if isinstance(node, dict) else None
        if not isinstance(node, dict) or isinstance(node.get(name, {}), dict):
            return None
        node[name] = copied(value)
    return tree


def to_resolve(tree: Tree) -> Tree:
    """The top-level keys that OmegaConf must see: those with interpolations or missing values, and those they name."""
    read = tree | {"hydra": {"run": tree["hydra"]["run"]}}
    unresolved = {key: text for key, node in read.items() if "${" in (text := str(node)) or "???" in text}
    named = " ".join(unresolved.values())
    # A resolver or a computed name may read anything.
    if re.search(r"hydra|\$\{[^}]*[:$]", named):
        return tree
    return {key: node for key, node in read.items() if key in (*unresolved, "hydra", "output_dir") or key in named}
