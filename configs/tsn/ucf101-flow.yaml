# TSN's temporal network on UCF101, with the schedule of the published Caffe solver.
model:
  class_path: TSN
  init_args:
    backbone: bninception
    weights: http://data.lip6.fr/cadene/pretrainedmodels/bn_inception-52deb4733.pth
    layout: bninception-cadene
    modality: flow
    resize: [340, 256]
    dropout: 0.7
    lr: 0.005
    milestones: [10000, 16000]
    interval: step
data:
  reader: decord
  batch_size: 64
  test_view: ten_crop
trainer:
  max_steps: 18000
  accumulate_grad_batches: 2
  gradient_clip_val: 20
