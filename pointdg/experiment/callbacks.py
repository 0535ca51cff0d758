from pytorch_lightning import Callback


class EpochLosses(Callback):
    """Does nothing: a `Method` logs its own losses."""
