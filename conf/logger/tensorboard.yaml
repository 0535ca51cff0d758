_target_: pytorch_lightning.loggers.TensorBoardLogger
save_dir: ${output_dir}
name: tensorboard
version: ""  # one folder, also for a resumed run
default_hp_metric: false
