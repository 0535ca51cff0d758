title: The virtual scan on each backbone, at equal training time
protocol: The first three rows train for about equally long on a CPU with bfloat16, and DINOv2 for three times that.
labels: [Backbone]
settings: {method: virtual_scan}
when:
  backbone=pointnet: {data.epoch_steps: 1000, trainer.max_epochs: 10, trainer.precision: auto}
  backbone=dgcnn: {data.epoch_steps: 180, trainer.max_epochs: 10, trainer.precision: auto}
columns: [source, pairs]
rows:
  - {label: PointNet, settings: {backbone: pointnet}}
  - {label: DGCNN, settings: {backbone: dgcnn}}
  - {label: Multi-view, settings: {backbone: multiview}}
  - {label: Multi-view DINOv2, settings: {backbone: multiview_dinov2}}
