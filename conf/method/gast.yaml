# @package _global_
defaults:
  - override /augment: turn

method:
  _target_: pointdg.methods.gast.GAST
  classification_weight: 0.5
  rotation_weight: 0.4  # 0.2 for each domain
  location_weight: 1.0  # 0.5 for each domain
  second_stage: 0.333  # the share of the epochs that self-trains
  rounds: 10  # each labels the target anew
  threshold: [0.8, 0.845]  # the probability at which a label is trusted, in the first round and in the last
