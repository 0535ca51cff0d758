extends: _sug
title: "SUG, Table 10: the batch size of each sub-domain"
labels: [Batch size]
rows:
  - {label: 16, settings: {data.batch_size: 16}, published: [51.35]}
  - {label: 32, settings: {data.batch_size: 32}, published: [52.86]}
  - {label: 64, settings: {data.batch_size: 64}, published: [52.45]}
  - {label: 128, settings: {data.batch_size: 128}, published: [50.45]}
  - {label: 256, settings: {data.batch_size: 256}, published: [50.52]}
  - {label: 512, settings: {data.batch_size: 512}, published: [47.51]}
