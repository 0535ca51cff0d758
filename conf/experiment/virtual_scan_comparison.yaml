title: The virtual scan beside the papers' methods
settings: {backbone: pointnet, recipe: none, data.epoch_counts: clouds}
columns: [source, pairs]
rows:
  - {label: Source only, settings: {method: source_only, augment: standard}}
  - {label: SUG, settings: {method: sug, augment: standard}}
  - {label: PDG, settings: {method: pdg}}
  - {label: MetaSets, settings: {method: metasets}}
  - {label: Virtual scan, settings: {method: virtual_scan}}
