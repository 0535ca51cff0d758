title: "Leaderboard: one network, one optimiser and one budget of clouds for every method"
settings: {backbone: pointnet, recipe: none, data.epoch_counts: clouds, selection: source_val}
sources: [modelnet, shapenet, scannet]
rows:
  - {label: Source only, settings: {method: source_only, augment: standard}}
  - {label: Source only + corruptions, settings: {method: source_only, augment: metasets}}
  - {label: SUG, settings: {method: sug, augment: standard}}
  - {label: PDG, settings: {method: pdg}}
  - {label: MetaSets, settings: {method: metasets}}
  - {label: PointDAN between sub-domains, settings: {method: pointdan, augment: standard}}
  - {label: Virtual scan, settings: {method: virtual_scan}}
  - {label: DANN, adaptation: true, settings: {method: dann, augment: standard}}
  - {label: PointDAN, adaptation: true, settings: {method: pointdan, augment: standard}}
