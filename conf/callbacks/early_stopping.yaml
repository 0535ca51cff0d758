early_stopping:
  _target_: pytorch_lightning.callbacks.EarlyStopping
  monitor: val_accuracy
  mode: max
  patience: 20
