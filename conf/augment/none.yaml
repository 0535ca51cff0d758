_target_: pointdg.transforms.augment.Augment
pose:
  _target_: pointdg.transforms.pose.Pose
  turn: false
jitter: 0.0
