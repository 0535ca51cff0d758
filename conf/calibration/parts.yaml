# A temperature and a threshold for "unknown", both from simulated scans of the meshes.
defaults:
  - /augment@augment: parts
  - _self_

scans_per_object: 200
max_scans: 4000
reject: 0.1
