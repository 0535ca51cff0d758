# The protocol of SUG's tables (the paper's section 4.1).
protocol: >-
  Rows have the network, the recipe and the augmentation of SUG's code. Those with no target draw their points anew.
  Clouds are turned z-up, but for PointNet they stay as stored and are turned about x.
sources: [modelnet]
targets: [modelnet, shapenet, scannet]
short: {modelnet: M, shapenet: S, scannet: "S*"}
columns: [average]
settings:
  benchmark: pointda
  method: sug
  backbone: pointnet
  augment: turn
  data.dense_points: 2048
  selection: source_val
  track_targets: true
when:
  backbone=pointnet: {recipe: sug_release_pointnet, data.align: false}
  backbone=dgcnn: {recipe: sug_release_dgcnn}
  backbone=point_transformer: {recipe: sug_point_transformer}
  backbone=kpconv: {recipe: sug_kpconv}
published_note: SUG's release keeps each target's best epoch, so compare them with the oracle too.
