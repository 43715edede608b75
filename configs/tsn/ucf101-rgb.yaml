# TSN's spatial network on UCF101, with the schedule of the published Caffe solver.
model:
  class_path: TSN
  init_args:
    backbone: bninception
    weights: http://data.lip6.fr/cadene/pretrainedmodels/bn_inception-52deb4733.pth
    layout: bninception-cadene
    modality: rgb
    resize: [340, 256]
    dropout: 0.8
    lr: 0.001
    milestones: [1500, 3000]
    interval: step
data:
  reader: decord
  batch_size: 64
  test_view: ten_crop
trainer:
  max_steps: 3500
  accumulate_grad_batches: 2
  gradient_clip_val: 40
