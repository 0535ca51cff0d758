defaults: [gpu]

devices: auto
