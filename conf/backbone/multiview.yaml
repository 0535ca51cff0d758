# @package _global_
backbone:
  _target_: pointdg.backbones.multiview.MultiView
  widths: [32, 64, 128, 256]
  blocks: 1
  resolution: 64
  elevation: 15  # degrees
  train_views: 2
  test_views: 6

head:
  widths: [512, 256]
  dropout: [0.0, 0.0]
  slope: 0.0
  norm: null  # batch; or layer, or none
