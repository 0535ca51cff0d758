# The protocol of PDG's tables: the whole training split, and the mean of the last five epochs.
protocol: Clouds are turned z-up. All rows train on random poses; MetaSets and PDG on MetaSets' corruptions too.
short: {modelnet: M, shapenet: S, scannet: "S*", scanobjectnn: SO, scanobjectnn_bg: SO-B, scanobjectnn_hard: SO-H}
reported: last_five
settings: {selection: last, data.val_fraction: 0.0, track_targets: true}
when:
  method=metasets: {data.val_fraction: 0.1}  # It weighs its tasks on held-out source objects.
  method=pointdan: {augment: standard}
