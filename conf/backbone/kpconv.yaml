# @package _global_
backbone:
  _target_: pointdg.backbones.kpconv.KPConv
  widths: [32, 64, 128, 256, 512, 1024]
  # slots and radius are for 1024 points, and follow the density of other clouds.
  slots: [1024, 896, 384, 128]
  radius: 0.05
  neighbours: 50

head:
  widths: [256, 64]
  dropout: [0.0, 0.0]
  slope: 0.0
  norm: null  # batch; or layer, or none
