defaults: [turn]

pose:
  stretch: 1.3  # each axis, by up to this factor either way
  mirror: true
  renormalise: true
  tilt: 0.03

corruption:  # lengths are in radii of the cloud
  _target_: pointdg.transforms.scanner.VirtualScan
  views: [0.4, 0.45, 0.1, 0.05]  # the chances of the whole shape, and of 1, 2 and 3 fused views
  elevation: [-5, 35]  # degrees
  distance: [1.8, 5]
  resolution: 28  # for 1024 points; it grows with their square root
  open_side: true
  truncation_chance: 0.3
  truncation: 0.6  # of the object's extent in the image
  occluder: 0.35  # half of a box's side
  grazing_chance: 0.5
  ripple: 0.03
  noise: 0.01
  roughness: 0.05
