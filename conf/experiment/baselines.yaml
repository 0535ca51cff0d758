title: Adaptation and augmentation baselines beside source-only training
protocol: Every row has the same network, optimiser and poses, and takes equally many steps on the source.
settings: {backbone: pointnet, recipe: none, augment: standard}
columns: [pairs]
rows:
  - {label: Source only, settings: {method: source_only}}
  - {label: Source only + RSMix, settings: {method: source_only, augment: rsmix}}
  - {label: Source only + PointWOLF, settings: {method: source_only, augment: pointwolf}}
  - {label: RS (our reading), adaptation: true, settings: {method: rs}}
  - {label: DefRec + PCM, adaptation: true, settings: {method: defrec}}
  - {label: GAST, adaptation: true, settings: {method: gast}}
  - {label: SLT (our reading), adaptation: true, settings: {method: slt}}
  - {label: GLRV (our reading), adaptation: true, settings: {method: glrv}}
