# @package _global_
# What `pointdg adapt` runs. It is meant to start from a trained model, with init_from.
defaults:
  - override /augment: virtual_scan

method:
  _target_: pointdg.methods.self_training.SelfTraining
  balanced: true
  label_smoothing: 0.2
  decoys: null  # the share of each batch that is made into objects of no class
  scan_batch_size: 36  # beside data.batch_size source objects
  labelled_share: 0.67  # of those places; unlabelled scans get the rest
  warmup: 0.5  # the share of the rounds that take no unlabelled scans, if there are labelled ones
  neighbours: 8  # the similar scans that vote on each one's label
  evenness: 0.5  # from 0 to 1: how far seldom predicted classes are favoured
  scan_augment:
    _target_: pointdg.transforms.augment.Augment
    pose:
      _target_: pointdg.transforms.pose.Pose
      stretch: 1.6
      mirror: true
      renormalise: true
      tilt: 0.03
    corruption: {_target_: pointdg.transforms.corruptions.Cut, share: 0.4}
    jitter: 0.005

selection: last
data: {batch_size: 16, epoch_steps: 50, dense_points: 4096}
optimizer: {_target_: torch.optim.AdamW, lr: 1.0e-3, final_lr: 0.0, weight_decay: 0.05}
trainer: {max_epochs: 6, precision: auto}
