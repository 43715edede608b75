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
    dropout: 0.5
    lr: 0.01
    milestones: [24]
data:
  batch_size: 8
  test_view: whole
trainer:
  max_epochs: 30
  gradient_clip_val: 20
