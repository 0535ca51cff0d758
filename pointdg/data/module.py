"""The LightningDataModule. A run gives it the objects to train and validate on, and never a test split."""

from collections.abc import Callable, Mapping, Sequence

from pytorch_lightning import LightningDataModule
from torch import Tensor

from pointdg.data.batches import UNLABELLED, Batch, EvaluationBatches, Objects, TrainingBatches, make_batch
from pointdg.transforms.augment import Augment


class DomainData(LightningDataModule):
    """Each batch holds `batch_size` objects from every group, in `views` augmentations.

    An epoch is `steps` batches, or else one pass over the labelled objects. If it counts `clouds` it ends once that
    many clouds have been seen, whatever the views and unlabelled groups, so that all methods get the same budget.
    Groups may have more points than `validation`, whose count every batch gets. `tests` are for `Trainer.test` and
    `Trainer.predict`, by domain, and `scans` for a method that draws from them itself. `decoys` changes some
    objects and their labels before they are augmented.
    """

    def __init__(
        self,
        groups: Sequence[Objects],
        validation: Objects,
        augment: Augment,
        batch_size: int,
        seed: int,
        views: int = 1,
        view_tasks: Callable[[], Tensor | None] = lambda: None,
        epoch_counts: str = "objects",
        balanced: bool = False,
        tests: Mapping[str, Objects] | None = None,
        steps: int | None = None,
        scans: Objects | None = None,
        decoys: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]] | None = None,
        validates_on_scans: bool = False,
    ) -> None:
        super().__init__()
        self.groups, self.validation, self.tests = groups, validation, dict(tests or {})
        self.augment, self.views, self.view_tasks = augment, views, view_tasks
        self.batch_size, self.seed, self.epoch_counts, self.balanced = batch_size, seed, epoch_counts, balanced
        self.steps, self.scans, self.decoys, self.validates_on_scans = steps, scans, decoys, validates_on_scans

    def _batch(self, points: Tensor, labels: Tensor) -> Batch:
        points, labels = self.decoys(points, labels) if self.decoys else (points, labels)
        return make_batch(points, labels, self.augment, self.views, self.view_tasks(), self.validation.num_points)

    def train_dataloader(self) -> TrainingBatches:
        trainer = self.trainer
        assert trainer is not None
        device = trainer.strategy.root_device
        self.augment.to(device)
        labelled = [group for group in self.groups if group.labels[0] != UNLABELLED]
        blocks = len(labelled) if self.epoch_counts == "objects" else len(self.groups) * self.views
        steps = self.steps or max(1, sum(map(len, labelled)) // (blocks * self.batch_size * trainer.world_size))
        return TrainingBatches(
            self.groups,
            self._batch,
            self.batch_size,
            steps,
            self.seed,
            lambda: trainer.current_epoch,
            device,
            trainer.global_rank,
            trainer.world_size,
            self.balanced,
        )

    def val_dataloader(self) -> EvaluationBatches:
        # Every rank scores all of it: none is padded, and all reach the same verdict.
        return EvaluationBatches(self.validation, self.batch_size)

    def test_dataloader(self) -> list[EvaluationBatches]:
        return [EvaluationBatches(objects, self.batch_size) for objects in self.tests.values()]

    def predict_dataloader(self) -> list[EvaluationBatches]:
        return self.test_dataloader()
