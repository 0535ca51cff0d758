# @package _global_
defaults:
  - override /augment: turn

method:
  _target_: pointdg.methods.glrv.GLRV
  scale_weight: 1.0
  reconstruction_weight: 5.0
  voters: 10  # the nearest source objects in feature space
  second_stage: 0.333  # the share of the epochs that self-trains too
  rounds: 10  # each labels the target anew
  threshold: [0.95, 0.65]  # the share of the votes at which a label is trusted, in the first round and in the last
