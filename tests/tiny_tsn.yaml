model:
  class_path: TSN
  init_args:
    backbone: test_resnet
    weights: random
    modality: flow
    length: 2
    flow: dis_fast
    bound: 4
    size: 32
    resize: 40
    mirror: false
    partial_bn: false
    dropout: 0.1
    lr: 0.02
data: {batch_size: 4, test_samples: 3, workers: 0}
trainer: {accelerator: cpu, precision: 32-true, max_epochs: 2, gradient_clip_val: 5}
