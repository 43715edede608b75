# A small C3D that learns from scratch on a CPU.
model:
  class_path: C3D
  init_args:
    backbone: c3d_small
    clips: 2
    dropout: 0.2
    optimizer: adamw
    lr: 0.001
    weight_decay: 0.01
    milestones: cosine
data:
  batch_size: 8
  test_samples: every 16
trainer:
  max_epochs: 16
