# @package _global_
backbone:
  _target_: pointdg.backbones.pointnet.PointNet
  widths: [64, 64, 64, 128]
  width: 1024
  t_nets: false
  t_net_norm: null  # layer; or batch
  t_net_start: null  # identity; or random

head:
  widths: [512, 256]
  dropout: [0.5, 0.0]
  slope: 0.0
  norm: null  # batch; or layer, or none
