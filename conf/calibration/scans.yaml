# One temperature, fitted on simulated scans of the source's validation objects.
defaults:
  - /augment@augment: virtual_scan
  - _self_
