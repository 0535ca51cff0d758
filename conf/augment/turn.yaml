# SUG's: a turn, and jitter.
_target_: pointdg.transforms.augment.Augment
pose:
  _target_: pointdg.transforms.pose.Pose
  turn: true
  axis: null  # z; with data.align=false x, the one turn that takes z-up clouds to y-up ones
jitter: 0.01
