"""The settings of a run, as plain dictionaries that mypy checks in the code and pydantic at run time."""

import functools
from typing import Annotated, Any, Literal, NotRequired, TypedDict, get_type_hints

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config

from pointdg.errors import UserError, require_choice
from pointdg.specs import Spec

Positive = Annotated[int, Field(ge=1)]
AtLeastTwo = Annotated[int, Field(ge=2)]
Columns = list[str | int]
CLOSED = ConfigDict(extra="forbid", strict=True)


@with_config(CLOSED)
class Split(TypedDict):
    by: Literal["random", "geometric", "entropy", "cluster"] | None
    count: AtLeastTwo


@with_config(CLOSED)
class Data(TypedDict):
    root: str | None
    cache_dir: str | None
    sources: list[str] | None
    batch_size: AtLeastTwo
    num_points: int
    dense_points: Positive | None
    align: bool
    up: str | dict[str, str] | None
    clean: bool | None
    columns: Columns | dict[str, Columns | None] | None
    keep_scale: bool | None
    units: str | dict[str, str] | None
    any_orientation: bool | None
    remove_background: bool | None
    scans: str | None
    scans_up: str | None
    scans_columns: Columns | None
    scans_units: str | None
    target_split: Literal["test", "train", "all"] | None
    val_fraction: Annotated[float, Field(ge=0, le=0.9)]
    val_scans: Positive | None
    epoch_steps: Positive | None
    epoch_counts: Literal["objects", "clouds"]
    split: Split
    subset: Split
    split_checkpoint: str | None


@with_config(CLOSED)
class Plateau(TypedDict):
    epochs: AtLeastTwo
    tolerance: Annotated[float, Field(ge=0)]


@with_config(CLOSED)
class Calibration(TypedDict):
    augment: Spec | None
    scans_per_object: Positive
    max_scans: Positive
    reject: Annotated[float, Field(gt=0, lt=1)] | None


@with_config(CLOSED)
class Head(TypedDict):
    widths: list[Positive]
    dropout: list[Annotated[float, Field(ge=0, le=1)]]
    slope: float
    norm: NotRequired[Literal["batch", "layer", "none"] | None]


@with_config(CLOSED)
class Config(TypedDict):
    """conf/config.yaml says what each means. `choices` has the file that each config group took."""

    seed: Annotated[int, Field(ge=0)]
    output_dir: str | None
    target: str | None
    init_from: str | None
    selection: Literal["source_val", "last", "mmd_plateau"]
    track_targets: bool
    plateau: Plateau
    data: Data
    calibration: Calibration
    head: Head
    benchmark: Spec
    backbone: Spec
    model: Spec
    method: Spec
    augment: Spec
    optimizer: Spec
    scheduler: Spec
    trainer: Spec
    logger: Spec
    callbacks: dict[str, Spec | None]
    choices: dict[str, str]


_adapter = functools.cache(TypeAdapter)


def checked[Shape](shape: type[Shape], value: Any, name: str = "") -> Shape:
    """The value, if it fits. Otherwise a UserError that names the first setting that doesn't."""
    try:
        return _adapter(shape).validate_python(value)  # type: ignore[arg-type]
    except ValidationError as error:
        first = error.errors()[0]
    path = [*filter(None, [name]), *map(str, first["loc"])]
    if first["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        for part in first["loc"][:-1]:
            shape = shape.__args__[-1] if isinstance(part, int) else get_type_hints(shape)[part]  # type: ignore[attr-defined]
        require_choice("setting", ".".join(path), [".".join([*path[:-1], key]) for key in shape.__annotations__])
    wanted = first["msg"].replace("Input should", "must").replace("greater than or equal to", "at least")
    wanted = wanted.replace("a valid integer", "a whole number").replace("a valid ", "a ")
    found = " is missing" if first["type"] == "missing" else f" {wanted}, not {first['input']!r}"
    raise UserError(f"{'.'.join(path) or 'It'}{found}.")
