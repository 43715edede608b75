# A small C3D that learns from scratch on a CPU.
model:
  class_path: C3D
  init_args:
    backbone: c3d_small
    clips: 2
    lr: 0.01
    weight_decay: 0.0005
    milestones: [16]
data:
  batch_size: 16
  test_samples: every 16
trainer:
  max_epochs: 20
