extends: _sug
title: "SUG, Table 6: further backbones"
columns: [pairs, average]
labels: [Method, Backbone]
rows:
  - label: [Source only, KPConv]
    settings: {method: source_only, backbone: kpconv}
    published: [81.76, 46.06, 63.91]
  - label: [Source only, Point Transformer]
    settings: {method: source_only, backbone: point_transformer}
    published: [84.11, 54.83, 69.47]
  - label: [SUG, KPConv]
    settings: {method: sug, backbone: kpconv}
    published: [81.08, 47.67, 64.38]
  - label: [SUG, Point Transformer]
    settings: {method: sug, backbone: point_transformer}
    published: [83.36, 58.35, 70.86]
