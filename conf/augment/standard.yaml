# The pose augmentation of MetaSets and PDG.
defaults: [turn]

pose:
  scale: [0.8, 1.25]
  tilt: 0.06
  shift: 0.1
