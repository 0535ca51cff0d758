# @package _global_
backbone:
  _target_: pointdg.backbones.dgcnn.DGCNN
  widths: [64, 64, 128, 256]
  width: 1024
  k: 20
  slope: 0.2
  pooling: max  # or max_mean

head:
  widths: [512, 256]
  dropout: [0.5, 0.5]
  slope: 0.2
  norm: null  # batch; or layer, or none
