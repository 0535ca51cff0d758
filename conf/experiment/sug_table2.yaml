extends: _sug
title: "SUG, Table 2: one source, many targets"
sources: [modelnet, shapenet, scannet]
columns: [pairs, average]
labels: [Method, Backbone]
notes:
  - GAST and SLT have GAST's recipe. Of SLT only the pretext task is public, so that row is pointdg's reading.
when:
  method=gast: {recipe: gast_dgcnn}
  method=slt: {recipe: slt_dgcnn}
rows:
  - label: [Source only, PointNet]
    settings: {method: source_only, backbone: pointnet}
    published: [42.5, 22.3, 32.4, 39.9, 23.5, 31.7, 34.2, 46.9, 40.6]
  - label: [Source only, DGCNN]
    settings: {method: source_only, backbone: dgcnn}
    published: [83.3, 43.8, 63.6, 75.5, 42.5, 59.0, 63.8, 64.2, 64.0]
  - label: [PointDAN, PointNet]
    adaptation: true
    settings: {method: pointdan, backbone: pointnet, backbone.t_nets: true, backbone.t_net_norm: batch}
    published: [64.2, 33.0, 48.6, 47.6, 33.9, 40.8, 49.1, 64.1, 56.6]
  - label: [GAST, DGCNN]
    adaptation: true
    settings: {method: gast, backbone: dgcnn}
    published: [84.8, 59.8, 72.3, 80.8, 56.7, 68.8, 81.1, 74.9, 78.0]
  - label: [SLT (our reading), DGCNN]
    adaptation: true
    settings: {method: slt, backbone: dgcnn}
    published: [86.2, 58.6, 72.4, 81.4, 56.9, 69.2, 81.5, 74.4, 77.9]
  - label: [SUG, PointNet]
    settings: {method: sug, backbone: pointnet}
    published: [64.3, 40.7, 52.5, 44.0, 36.2, 40.1, 44.5, 54.7, 49.6]
  - label: [SUG, DGCNN]
    settings: {method: sug, backbone: dgcnn}
    published: [82.8, 57.2, 70.0, 74.8, 52.2, 63.5, 74.1, 64.6, 69.4]
