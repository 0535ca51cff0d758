# @package _global_
# One mesh a class, and depth scans of loose parts in any orientation.
defaults:
  - override /backbone: pointnet
  - override /augment: parts
  - override /calibration: parts
  - override /method: virtual_scan

selection: last
method: {label_smoothing: 0.02, decoys: 0.3}
backbone: {widths: [32, 64, 64], width: 512}
head: {widths: [512, 256], dropout: [0.0, 0.0]}
data:
  keep_scale: true
  any_orientation: true
  remove_background: true
  num_points: 192
  dense_points: 2048
  batch_size: 48
  epoch_steps: 640
  val_scans: 600
optimizer: {_target_: torch.optim.AdamW, lr: 4.0e-3, final_lr: 0.0, weight_decay: 0.02}
scheduler: {_target_: pointdg.methods.schedules.OneCycle, interval: step, warmup: 0.15}
trainer: {max_epochs: 10}
