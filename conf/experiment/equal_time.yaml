title: The virtual scan on each backbone, at equal training time
protocol: >-
  The lengths are set so that the first three rows train for equally long on a CPU with bfloat16.
  DINOv2 takes three times that.
labels: [Backbone]
settings: {method: virtual_scan}
columns: [source, pairs]
rows:
  - {label: PointNet, settings: {backbone: pointnet, data.epoch_steps: 1000, trainer.max_epochs: 20, trainer.precision: auto}}
  - {label: DGCNN, settings: {backbone: dgcnn, data.epoch_steps: 250, trainer.max_epochs: 20, trainer.precision: auto}}
  - {label: Multi-view, settings: {backbone: multiview}}
  - {label: Multi-view DINOv2, settings: {backbone: multiview_dinov2}}
