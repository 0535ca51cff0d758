# One temperature, fitted on simulated scans of the source's validation objects.
defaults:
  - /augment@augment: virtual_scan
  - _self_

# Harsher than in training. A model is sure of the scans that it has practised on, and real ones are not those.
augment:
  pose: {stretch: 2.0}
  corruption:
    views: [0, 1]
    open_side: false
    cuts: 3
    truncation_chance: 1.0
    blotch_chance: 1.0
    streak_chance: 1.0
    ripple: 0.1
    noise: 0.04
