# SUG's: a turn about z, and jitter.
_target_: pointdg.transforms.augment.Augment
pose:
  _target_: pointdg.transforms.pose.Pose
  turn: true
jitter: 0.01
