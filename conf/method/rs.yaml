# @package _global_
defaults:
  - override /augment: turn

method:
  _target_: pointdg.methods.rs.RS
  jigsaw_weight: 0.25
