# @package _global_
backbone:
  _target_: pointdg.backbones.dinov2.MultiViewDinov2
  pretrained: facebook/dinov2-small  # on the Hugging Face hub, or a folder with its model.safetensors
  hidden_size: 384
  depth: 12
  patches: 6  # along a side, of 14 pixels each
  lr_scale: 0.04  # of optimizer.lr
  resolution: 60
  elevation: 20  # degrees
  train_views: 2
  test_views: 4

head:
  widths: [512, 256]
  dropout: [0.0, 0.0]
  slope: 0.0
  norm: null  # batch; or layer, or none
