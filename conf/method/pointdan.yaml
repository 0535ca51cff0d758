# @package _global_
defaults:
  - override /augment: turn

method:
  _target_: pointdg.methods.pointdan.PointDAN
  classification_weight: 1.0
  head_lr_scale: 1.0

model:
  _target_: pointdg.models.nodes.NodeClassifier
  nodes: 64
  after_stage: 2
