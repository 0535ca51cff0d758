# @package _global_
defaults:
  - override /augment: turn

method:
  _target_: pointdg.methods.defrec.DefRec
  classification_weight: 0.8  # 1 - w, at the w = 0.2 of its code's scripts
  reconstruction_weight: 4.0  # 20 w
  pcm: true  # classify mixtures of two source clouds
