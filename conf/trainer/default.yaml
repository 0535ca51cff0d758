# Arguments of Lightning's Trainer. Add others with +trainer.NAME=VALUE.
max_epochs: 160
limit_train_batches: null
precision: 32-true  # bf16-mixed, or auto: bf16-mixed on a device that is built for it
accelerator: auto
devices: 1
enable_progress_bar: true  # in a file or a pipe, a line an epoch
