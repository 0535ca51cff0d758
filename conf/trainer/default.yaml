# Arguments of Lightning's Trainer. Add others with +trainer.NAME=VALUE.
max_epochs: 160
limit_train_batches: null
precision: 32-true
accelerator: auto
devices: 1
enable_progress_bar: true  # in a file or a pipe, a line an epoch
