title: PDG and SUG at their papers' full schedules
protocol: >-
  The first four rows have PDG's network and schedule, train on the whole training split and keep the last epoch.
  SUG's have the network and schedule of its code, draw their points anew, and keep the best epoch on source validation.
  Clouds are turned z-up.
columns: [source, pairs]
settings:
  backbone: pointnet
  data.num_points: 512
  data.val_fraction: 0.0
  selection: last
  calibration: none
when:
  method=sug: {recipe: sug_release_pointnet, data.dense_points: 1024, data.val_fraction: 0.1, selection: source_val}
rows:
  - {label: Source only, settings: {method: source_only, augment: standard}}
  - {label: Source only + corruptions, settings: {method: source_only, augment: metasets}}
  - {label: "PDG, templates at 0.038", settings: {method: pdg, model.template_std: 0.038}}
  - {label: "PDG, templates at 0.3", settings: {method: pdg, model.template_std: 0.3}}
  - {label: "SUG, no alignment", settings: {method: sug, method.alignment_weight: 0.0}}
  - {label: "SUG, alignment at 0.5", settings: {method: sug, method.alignment_weight: 0.5}}
