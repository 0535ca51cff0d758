# The protocol of PDG's tables: the whole training split, and the mean of the last five epochs.
protocol: >-
  Clouds are turned z-up. All rows train on random poses; MetaSets and PDG on MetaSets' corruptions too,
  each with the occlusion of its own code.
short: {modelnet: M, shapenet: S, scannet: "S*", scanobjectnn: SO, scanobjectnn_bg: SO-B, scanobjectnn_hard: SO-H}
reported: last_five
settings: {selection: last, data.val_fraction: 0.0, track_targets: true}
when:
  method=pdg: {augment: metasets_bands, model.template_std: 0.038}
  method=metasets:
    augment: metasets_strips
    trainer.max_epochs: 200
    data.val_fraction: 0.1  # It weighs its tasks on held-out source objects.
  method=pointdan: {augment: standard}
