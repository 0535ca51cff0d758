# One depth camera over loose parts. The settings are those of virtual_scan.yaml.
_target_: pointdg.transforms.augment.Augment
jitter: 0.0

pose:
  _target_: pointdg.transforms.pose.Pose
  scale: [0.97, 1.03]
  turn: false

corruption:
  _target_: pointdg.transforms.scanner.VirtualScan
  views: [0, 1]
  any_side: true  # the object may lie in any orientation
  elevation: [-80, -20]  # so that a hidden bottom is what a table takes away
  distance: [5, 20]
  resolution: 28
  closing_chance: 0.3
  open_side: false
  cuts: 2
  truncation_chance: 0.2
  truncation: 0.5
  occluder: 0.45
  blotch_chance: 0.1
  hiding_chance: 0.1
  least_recorded: 0.35  # a view that would lose more of the object than this leaves is taken whole
  grazing_chance: 0.6
  streak_chance: 0.5
  streak: 0.5
  ripple: 0.045
  noise: 0.02
  roughness: 0.0
