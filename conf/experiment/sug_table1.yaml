extends: _sug
title: "SUG, Table 1: ways to split the source, aligned by PointDAN"
sources: [modelnet, shapenet, scannet]
columns: [pairs, average]
labels: [Method, Backbone]
rows:
  - label: [Source only, PointNet]
    settings: {method: source_only, backbone: pointnet}
    published: [42.5, 22.3, 32.4, 39.9, 23.5, 31.7, 34.2, 46.9, 40.6]
  - label: [PointDAN, PointNet]
    adaptation: true
    settings: {method: pointdan, backbone: pointnet, backbone.t_nets: true, backbone.t_net_norm: batch}
    published: [64.2, 33.0, 48.6, 47.6, 33.9, 40.8, 49.1, 64.1, 56.6]
  - label: [Random split, PointNet]
    settings: {method: pointdan, backbone: pointnet, data.split.by: random}
    published: [54.5, 36.3, 45.4, 37.8, 31.7, 34.8, 45.0, 53.0, 49.0]
  - label: [Geometric split, PointNet]
    settings: {method: pointdan, backbone: pointnet, data.split.by: geometric}
    published: [57.4, 41.7, 49.6, 30.3, 31.6, 31.0, 38.3, 44.2, 41.3]
  - label: [Entropy split, PointNet]
    settings: {method: pointdan, backbone: pointnet, data.split.by: entropy}
    published: [55.4, 42.5, 49.0, 36.5, 27.7, 32.1, 41.7, 49.9, 45.8]
  - label: [Feature clustering, PointNet]
    settings: {method: pointdan, backbone: pointnet, data.split.by: cluster}
    published: [60.4, 36.1, 48.3, 45.4, 31.7, 38.6, 37.6, 45.6, 41.6]
  - label: [Random split, DGCNN]
    settings: {method: pointdan, backbone: dgcnn, data.split.by: random}
    published: [80.8, 53.2, 67.0, 69.4, 49.5, 59.5, 61.4, 57.6, 59.5]
  - label: [Geometric split, DGCNN]
    settings: {method: pointdan, backbone: dgcnn, data.split.by: geometric}
    published: [79.3, 49.9, 64.6, 56.7, 53.2, 55.0, 40.5, 64.4, 52.5]
  - label: [Entropy split, DGCNN]
    settings: {method: pointdan, backbone: dgcnn, data.split.by: entropy}
    published: [73.6, 49.3, 61.5, 72.8, 50.3, 61.6, 42.9, 60.9, 51.9]
  - label: [Feature clustering, DGCNN]
    settings: {method: pointdan, backbone: dgcnn, data.split.by: cluster}
    published: [77.8, 52.9, 65.4, 71.0, 47.6, 59.3, 63.0, 59.3, 61.2]
