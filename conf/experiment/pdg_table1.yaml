extends: _pdg
title: "PDG, Table 1: from CAD models to ScanObjectNN"
settings: {benchmark: sim2real}
sources: [modelnet, shapenet]
targets: [scanobjectnn, scanobjectnn_bg, scanobjectnn_hard]
columns: [pairs, grand_average]
labels: [Method, Backbone]
published_note: Of PDG on PointNet, only the figures that could be confirmed are quoted.
rows:
  - label: [Source only, PointNet]
    settings: {method: source_only, backbone: pointnet}
    published: [59.8, 51.5, 50.0, 55.9, 51.0, 49.0, 52.9]
    published_oracle: [61.5, 53.8, 51.9, 57.4, 54.0, 50.9, 54.9]
  - label: [Source only, DGCNN]
    settings: {method: source_only, backbone: dgcnn}
    published: [60.2, 54.7, 49.2, 54.9, 51.9, 47.2, 53.0]
    published_oracle: [62.3, 58.5, 51.1, 59.0, 54.3, 54.0, 56.5]
  - label: [Source only, PointMLP]
    settings: {method: source_only, backbone: pointmlp}
    published: [59.0, 58.6, 47.9, 53.7, 55.3, 47.4, 53.7]
    published_oracle: [62.5, 59.4, 51.1, 57.3, 56.8, 50.9, 56.3]
  - label: [MetaSets, PointNet]
    settings:
      method: metasets
      backbone: pointnet
      backbone.t_nets: true
      backbone.t_net_norm: batch
      backbone.t_net_start: random
    published: [60.3, 52.4, 47.4, 51.8, 44.3, 45.6, 50.3]
    published_oracle: [66.3, 57.5, 54.4, 55.3, 50.3, 50.0, 55.6]
  - label: [MetaSets, DGCNN]
    settings: {method: metasets, backbone: dgcnn}
    published: [58.4, 59.3, 48.3, 49.8, 47.4, 42.7, 51.0]
    published_oracle: [64.2, 60.6, 53.1, 60.3, 57.8, 50.8, 57.8]
  - label: [PDG, PointNet]
    settings: {method: pdg, backbone: pointnet}
    published: [67.6, 58.5, null, null, null, 51.3, 57.1]
    published_oracle: [69.4, 61.1, null, null, null, 53.9, 59.8]
  - label: [PDG, DGCNN]
    settings: {method: pdg, backbone: dgcnn}
    published: [65.3, 65.4, 55.2, 59.1, 59.3, 51.0, 59.2]
    published_oracle: [68.8, 68.0, 58.0, 64.3, 64.3, 56.6, 63.3]
