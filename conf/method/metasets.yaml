# @package _global_
defaults:
  - override /augment: metasets

method:
  _target_: pointdg.methods.metasets.MetaSets
  tasks_per_step: 4
  inner_lr_scale: 0.3
