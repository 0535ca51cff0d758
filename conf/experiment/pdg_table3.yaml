extends: _pdg
title: "PDG, Table 3: variants of PDG"
notes: ["The paper gives no settings for optimal transport, so that row is pointdg's own design."]
settings: {benchmark: sim2real, method: pdg, backbone: pointnet}
when:
  # It shows the plain variant alone. Scoring the others where they are there lets Table 1 reuse these runs.
  benchmark=sim2real: {benchmark.variants: available}
sources: [modelnet]
targets: [scanobjectnn]
columns: [pairs]
rows:
  - label: Source only
    settings: {method: source_only}
    published: [59.8]
    published_oracle: [61.5]
  - label: PDG without contrastive losses
    settings: {method.shape_contrast_weight: 0.0, method.part_contrast_weight: 0.0}
    published: [66.4]
    published_oracle: [68.1]
  - label: PDG without shape contrast
    settings: {method.shape_contrast_weight: 0.0}
    published: [67.1]
    published_oracle: [69.3]
  - label: PDG, max over parts
    settings: {model.aggregation: max}
    published: [65.3]
    published_oracle: [67.8]
  - label: PDG, mean over parts
    settings: {model.aggregation: mean}
    published: [65.4]
    published_oracle: [69.0]
  - label: PDG, optimal transport
    settings: {model.alignment: transport}
    published: [65.2]
    published_oracle: [65.7]
  - label: PDG, 16 parts
    settings: {model.parts: 16, model.part_size: 256}
    published: [65.4]
    published_oracle: [67.1]
  - label: PDG
    settings: {method: pdg}
    published: [67.6]
    published_oracle: [69.4]
