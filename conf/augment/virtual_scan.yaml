defaults: [turn]

pose:
  stretch: 1.7  # each axis, by up to this factor either way
  mirror: true
  renormalise: true
  tilt: 0.03

corruption:  # lengths are in radii of the cloud, and strengths are maxima
  _target_: pointdg.transforms.scanner.VirtualScan
  views: [0.35, 0.65]  # the chances of a room scan and of one view; further ones are of 2, 3, ... fused views
  elevation: [-5, 35]  # degrees
  distance: [1.8, 5]
  resolution: 36  # for 1024 points; it grows with their square root
  closing_chance: 0.6  # that gaps of four pixels close, and not only those of two
  open_side: true
  cuts: 2  # edges of the frame that may cut the object
  truncation_chance: 0.5  # for each
  truncation: 0.6  # of the object's extent in the image
  occluder: 0.35  # half of a box's side
  blotch_chance: 0.5  # that shapeless patches are lost
  hiding_chance: 0.3  # that the top is hidden, and again that the bottom is
  grazing_chance: 0.5
  streak_chance: 0.3  # that parts of the outline trail off towards the background
  streak: 0.8
  ripple: 0.03
  noise: 0.01
  roughness: 0.08  # of a room scan
  thinning_chance: 0.25
  thinnest: 128  # points
  room:  # null keeps the whole shape
    _target_: pointdg.transforms.room.RoomScan
    chance: 0.6  # that only what the cameras see is kept
    cameras: [2, 6]
    elevation: [-15, 50]
    hole_chance: 0.4
    surroundings_chance: 0.15  # that some floor and wall come along
    surroundings: 0.3  # of the points
