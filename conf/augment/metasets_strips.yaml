# With the occlusion of MetaSets' code, and of PDG's on PointDA-10.
defaults: [metasets]

corruption:
  occlusion_cells: strips
