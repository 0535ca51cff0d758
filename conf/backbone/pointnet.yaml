# @package _global_
backbone:
  _target_: pointdg.backbones.pointnet.PointNet
  widths: [64, 64, 64, 128]
  width: 1024
  t_nets: false

head:
  widths: [512, 256]
  dropout: [0.5, 0.0]
  slope: 0.0
