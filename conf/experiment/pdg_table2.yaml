extends: _pdg
title: "PDG, Table 2: adaptation and generalization between all domains"
settings: {benchmark: pointda, backbone: dgcnn}
sources: [modelnet, shapenet, scannet]
targets: [modelnet, shapenet, scannet]
columns: [pairs, grand_average]
notes:
  - Supervised rows score the chosen checkpoint on the domain that it was trained on.
  - RS, DefRec, GAST and GLRV have recipes of their own. RS and GLRV have no public code, so they are pointdg's reading.
when:
  method=pdg: {augment: metasets_strips, model.template_std: 0.038}
rows:
  - label: Supervised
    supervised: true
    settings: {method: source_only}
    published: [93.9, 78.4, 96.2, 78.4, 96.2, 93.9, 89.5]
  - label: Source only
    settings: {method: source_only}
    published: [83.3, 43.8, 75.5, 42.5, 63.8, 64.2, 62.2]
  - label: DANN
    adaptation: true
    settings: {method: dann}
    published: [74.8, 42.1, 57.5, 50.9, 43.7, 71.6, 56.8]
  - label: PointDAN
    adaptation: true
    settings: {method: pointdan}
    published: [83.9, 44.8, 63.3, 45.7, 43.6, 56.4, 56.3]
  - label: RS (our reading)
    adaptation: true
    settings: {method: rs}
    published: [79.9, 46.7, 75.2, 51.4, 71.8, 71.2, 66.0]
  - label: DefRec + PCM
    adaptation: true
    settings: {method: defrec}
    published: [81.7, 51.8, 78.6, 54.5, 73.7, 71.1, 68.6]
  - label: GAST
    adaptation: true
    settings: {method: gast}
    published: [84.8, 59.8, 80.8, 56.7, 81.1, 74.9, 73.0]
  - label: GLRV (our reading)
    adaptation: true
    settings: {method: glrv}
    published: [85.4, 60.4, 78.8, 57.7, 77.8, 76.2, 72.7]
  - label: MetaSets
    settings: {method: metasets}
    published: [86.0, 52.3, 67.3, 42.1, 69.8, 69.5, 64.5]
  - label: PDG
    settings: {method: pdg}
    published: [85.6, 57.9, 73.1, 50.0, 70.3, 66.3, 67.2]
