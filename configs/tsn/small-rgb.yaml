# TSN's spatial network, sized for a CPU.
model:
  class_path: TSN
  init_args:
    backbone: mobilenetv3_large_100.ra_in1k
    modality: rgb
    size: 112
    resize: 128
    dropout: 0.5
    lr: 0.005
    milestones: [9]
data:
  batch_size: 8
  test_view: whole
trainer:
  max_epochs: 12
  gradient_clip_val: 20
