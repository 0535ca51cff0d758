"""A trained model: its checkpoint, predictions, scores and export. None of it needs Lightning or Hydra."""
