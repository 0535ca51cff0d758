defaults: [default]

accelerator: gpu
