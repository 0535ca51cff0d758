# @package _global_
defaults:
  - override /augment: turn

method:
  _target_: pointdg.methods.slt.SLT
  distance_weight: 1.0
  queries: 2048  # the places in each cloud whose distance is asked for
  second_stage: 0.333  # these three are as in gast.yaml
  rounds: 10
  threshold: [0.8, 0.845]
