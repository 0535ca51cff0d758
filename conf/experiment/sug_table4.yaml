extends: _sug
title: "SUG, Table 4: each of SUG's parts left out, by class"
notes:
  - >-
    The paper's figures are not quoted. Its caption names ScanNet as the target, but its SUG row agrees with its
    Table 2 only for ShapeNet.
columns: [classes]
rows:
  - {label: Supervised, supervised: true, settings: {method: source_only}}
  - {label: Source only, settings: {method: source_only}}
  - {label: PointDAN, adaptation: true, settings: {method: pointdan, backbone.t_nets: true, backbone.t_net_norm: batch}}
  - {label: SUG without class weights, settings: {method.class_weight_power: 0.0}}
  - {label: SUG without geometric alignment, settings: {method.low.loss: none}}
  - {label: SUG without semantic alignment, settings: {method.high.loss: none}}
  - {label: SUG without sample weights, settings: {method.sample_weights: false}}
  - {label: SUG}
