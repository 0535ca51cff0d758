extends: _sug
title: "SUG, Table 3: training on one of four parts of the source"
notes: [The paper names neither method nor backbone for this table. It runs as SUG on PointNet unless overridden.]
columns: [pairs, average, source, objects]
labels: [Down-sampling, Diversity]
rows:
  - label: [Split and select (feature clustering), low]
    settings: {data.subset.by: cluster}
    published: [48.9, 33.6, 41.3, 81.2, 1015]
  - label: [Split and select (geometric), low]
    settings: {data.subset.by: geometric}
    published: [53.7, 45.0, 49.4, 80.1, 975]
  - label: [Random sampling, high]
    settings: {data.subset.by: random}
    published: [55.4, 45.2, 50.3, 88.8, 1044]
