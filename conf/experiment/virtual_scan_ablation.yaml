title: The recommended recipe less each of its parts
protocol: Targets are scored on their training splits, the development set.
settings: {method: virtual_scan, backbone: multiview, data.target_split: train}
columns: [source, pairs]
rows:
  - {label: Virtual scan, settings: {}}
  - {label: no sensor, settings: {augment.corruption.views: [1.0]}}
  - {label: no room scans, settings: {augment.corruption.room: null}}
  - label: nothing blocked or lost
    settings:
      augment.corruption.truncation_chance: 0.0
      augment.corruption.occluder: 0.0
      augment.corruption.blotch_chance: 0.0
      augment.corruption.hiding_chance: 0.0
      augment.corruption.grazing_chance: 0.0
  - {label: no thinning, settings: {augment.corruption.thinning_chance: 0.0}}
  - label: no shape variety
    settings: {augment.pose.stretch: 1.0, augment.pose.mirror: false, augment.corruption.roughness: 0.0}
  - {label: no balance or smoothing, settings: {method.balanced: false, method.label_smoothing: 0.0}}
