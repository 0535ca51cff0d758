# With the occlusion of PDG's code on Sim-to-Real, which keeps about a twentieth of 2048 points.
defaults: [metasets]

corruption:
  occlusion_cells: bands
