extends: _sug
title: "SUG, Table 8: MMD against a contrastive loss"
labels: [Geometric, Semantic]
rows:  # The paper prints these as fractions.
  - label: [MMD, MMD]
    settings: {method.low.loss: soft, method.high.loss: soft}
    published: [52.45]
  - label: [contrastive, contrastive]
    settings: {method.low.loss: contrastive, method.high.loss: contrastive}
    published: [45.98]
  - label: [MMD, contrastive]
    settings: {method.low.loss: soft, method.high.loss: contrastive}
    published: [52.34]
  - label: [contrastive, MMD]
    settings: {method.low.loss: contrastive, method.high.loss: soft}
    published: [47.25]
