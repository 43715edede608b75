# The network of C3D's architecture search, from scratch on UCF101, as published.
model:
  class_path: C3D
  init_args:
    backbone: c3d_search
    clips: every 16
    lr: 0.003
    milestones: [4, 8, 12]
data:
  reader: decord
  batch_size: 30
  test_samples: every 16
trainer:
  max_epochs: 16
