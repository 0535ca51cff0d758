extends: _sug
title: "SUG, Table 5: parameters of each backbone with its classifier"
columns: [parameters]
labels: [Network]
rows:
  - {label: PointNet, settings: {backbone: pointnet}, published: [3.5]}
  - {label: DGCNN, settings: {backbone: dgcnn}, published: [1.8]}
  - {label: Point Transformer, settings: {backbone: point_transformer}, published: [9.6]}
  - {label: KPConv, settings: {backbone: kpconv}, published: [5.3]}
