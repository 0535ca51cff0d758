defaults: [standard]

corruption:
  _target_: pointdg.transforms.pointwolf.PointWOLF
  anchors: 4
  reach: 0.5  # the deviation of an anchor's weight, in radii of the cloud
  degrees: 10  # these three are maxima, for each axis
  stretch: 3
  shift: 0.25
