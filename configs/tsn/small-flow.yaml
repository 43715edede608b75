# TSN's temporal network, sized for a CPU.
model:
  class_path: TSN
  init_args:
    backbone: mobilenetv3_large_100.ra_in1k
    modality: flow
    flow: dis
    size: 112
    resize: 128
    partial_bn: false
    dropout: 0.3
    optimizer: adamw
    lr: 0.0005
    weight_decay: 0.01
    milestones: cosine
data:
  batch_size: 8
  test_view: whole
trainer:
  max_epochs: 45
  gradient_clip_val: 20
