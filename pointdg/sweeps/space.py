"""The settings that a search tries: every combination of Hydra's sweeps, or random draws through Optuna."""

import math
from collections.abc import Sequence

import optuna
from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.types import IntervalSweep, Sweep
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from pointdg.config.overrides import NAMES, PATHS, Overrides, alternatives, combinations, key_of, parsed
from pointdg.errors import UserError

_DRAWS_PER_TRIAL = 100


class Space:
    """Of two overrides of one setting, the later counts. `searched` has those with more than one value."""

    def __init__(self, overrides: Sequence[str], loader: ConfigLoader) -> None:
        self.given, self.loader = {key_of(text): text for text in overrides}, loader
        every = {key: _distribution(text, loader) for key, text in self.given.items()}
        self.searched = {key: each for key, each in every.items() if not each.single()}

    def grid(self) -> list[Overrides]:
        for key, each in self.searched.items():
            if not isinstance(each, CategoricalDistribution):
                raise UserError(f"{self.given[key]} makes no grid. Add --trials N, or list its values as a,b,c.")
        return combinations([*self.given.values()], self.loader)

    def random(self, count: int, seed: int) -> list[Overrides]:
        """Distinct ones, and so fewer if there are no more. A larger `count` starts with the same ones."""
        (fixed,) = combinations([text for key, text in self.given.items() if key not in self.searched], self.loader)
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed))
        sizes = [len(d.choices) if isinstance(d, CategoricalDistribution) else count for d in self.searched.values()]
        points: list[Overrides] = []
        for _ in range(_DRAWS_PER_TRIAL * count):
            drawn = study.ask(dict(sorted(self.searched.items()))).params
            point = fixed | {key: self._override(key, drawn[key]) for key in self.searched}
            points += [] if point in points else [point]
            if len(points) == min(count, math.prod(sizes)):
                break
        return points

    def _override(self, key: str, drawn: str | float) -> str:
        if isinstance(drawn, str):
            return drawn
        return f"{self.given[key].partition('=')[0]}={float(f'{drawn:.6g}') if isinstance(drawn, float) else drawn}"


def _distribution(override: str, loader: ConfigLoader) -> BaseDistribution:
    """A categorical one has whole overrides as its choices."""
    sweep = None if key_of(override) in (*PATHS, *NAMES) else parsed(override).value()
    tags = sweep.tags if isinstance(sweep, Sweep) else set()
    if tags - {"log"} or (tags and not isinstance(sweep, IntervalSweep)):
        raise UserError(f"Can't search {override}. The only tag is log, as in tag(log,interval(0.01,1)).")
    if not isinstance(sweep, IntervalSweep):
        if not (choices := [*dict.fromkeys(alternatives(override, loader))]):
            raise UserError(f"{override} has no values. Give it some, or remove it.")
        return CategoricalDistribution(choices)
    low, high = sweep.start, sweep.end
    if low is None or high is None or low >= high or (tags and low <= 0):
        raise UserError(f"Can't search {override}. An interval must rise, and with the tag log start above 0.")
    if isinstance(low, int) and isinstance(high, int):
        return IntDistribution(low, high, log=bool(tags))
    return FloatDistribution(low, high, log=bool(tags))
