extends: _sug
title: "SUG, Table 11: the layers that are aligned"
labels: [Module, Layer]
rows:
  - {label: [Embedding, 1], settings: {method.low.tap: backbone1}, published: [48.8]}
  - {label: [Embedding, 2], settings: {method.low.tap: backbone2}, published: [49.7]}
  - {label: [Embedding, 3], settings: {method.low.tap: backbone3}, published: [52.5]}
  - {label: [Embedding, 4], settings: {method.low.tap: backbone4}, published: [49.4]}
  - {label: [Embedding, 5], settings: {method.low.tap: backbone5}, published: [48.2]}
  - {label: [Classification, 1], settings: {method.high.tap: head1}, published: [49.9]}
  - {label: [Classification, 2], settings: {method.high.tap: head2}, published: [52.5]}
  - {label: [Classification, 3], settings: {method.high.tap: head3}, published: [48.2]}
