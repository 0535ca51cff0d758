# @package _global_
backbone:
  _target_: pointdg.backbones.pointmlp.PointMLP
  widths: [64, 128, 256, 512, 1024]
  blocks: [2, 2, 2, 2]
  hidden_ratio: 1.0
  k: 24
  stride: 2

head:
  widths: [512, 256]
  dropout: [0.5, 0.5]
  slope: 0.0
  norm: null  # batch; or layer, or none
