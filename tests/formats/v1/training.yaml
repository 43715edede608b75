model:
  class_path: C3D
  init_args:
    backbone: c3d_small
    options:
      widths:
      - 2
      - 2
      size: 8
      frames: 4
      hidden: 4
    clips: 2
    mirror: false
data:
  videos: clips
  batch_size: 4
  test_samples: 2
  workers: 0
trainer:
  accelerator: cpu
  precision: 32-true
  max_epochs: 1
