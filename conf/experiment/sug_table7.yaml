extends: _sug
title: "SUG, Table 7: forms of MMD"
labels: [Alignment]
rows:
  - {label: Soft MMD, settings: {method.low.loss: soft, method.high.loss: soft}, published: [52.5]}
  - {label: Hard MMD, settings: {method.low.loss: hard, method.high.loss: hard}, published: [51.8]}
  - {label: Max-hard MMD, settings: {method.low.loss: max_hard, method.high.loss: max_hard}, published: [52.3]}
