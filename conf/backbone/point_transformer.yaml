# @package _global_
backbone:
  _target_: pointdg.backbones.point_transformer.PointTransformer
  widths: [32, 64, 128, 256, 512]
  inner_width: 512
  k: 16
  stride: 4

head:
  widths: [256, 64]
  dropout: [0.0, 0.0]
  slope: 0.0
  norm: null  # batch; or layer, or none
