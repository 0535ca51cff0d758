_target_: pytorch_lightning.loggers.CSVLogger
save_dir: ${output_dir}
name: csv
