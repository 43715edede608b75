# The network of C3D's architecture search, from scratch on HMDB51. The paper has no HMDB51
# schedule: this is UCF101's, stretched fourfold, as an epoch has far fewer clips.
model:
  class_path: C3D
  init_args:
    backbone: c3d_search
    clips: every 16
    lr: 0.003
    milestones: [16, 32, 48]
data:
  reader: decord
  batch_size: 30
  test_samples: every 16
trainer:
  max_epochs: 64
