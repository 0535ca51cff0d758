# @package _global_
defaults:
  - override /augment: turn

method:
  _target_: pointdg.methods.sug.SUG
  class_weight_power: 0.2  # q; 0 weights all classes alike
  alignment_weight: 0.5  # lambda
  sample_weights: true
  warmup: 0.1  # the share of the epochs that only classifies
  low:
    loss: soft  # soft, hard, max_hard, contrastive or none
    tap: backbone3
  high:
    loss: soft
    tap: head2
