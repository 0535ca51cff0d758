extends: _sug
title: "SUG, Table 9: the weight of the alignment loss"
labels: [λ]
rows:
  - {label: 0.25, settings: {method.alignment_weight: 0.25}, published: [44.7]}
  - {label: 0.5, settings: {method.alignment_weight: 0.5}, published: [52.5]}
  - {label: 0.75, settings: {method.alignment_weight: 0.75}, published: [51.2]}
  - {label: 1.0, settings: {method.alignment_weight: 1.0}, published: [47.8]}
  - {label: 2.0, settings: {method.alignment_weight: 2.0}, published: [49.1]}
  - {label: 3.0, settings: {method.alignment_weight: 3.0}, published: [48.5]}
  - {label: 4.0, settings: {method.alignment_weight: 4.0}, published: [45.9]}
  - {label: 5.0, settings: {method.alignment_weight: 5.0}, published: [44.7]}
