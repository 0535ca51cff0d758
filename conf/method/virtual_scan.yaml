# @package _global_
defaults:
  - override /augment: virtual_scan

method:
  _target_: pointdg.methods.virtual_scan.VirtualScanTraining
  balanced: true
  label_smoothing: 0.2
  decoys: null  # the share of each batch that is made into objects of no class

data:
  dense_points: 4096
