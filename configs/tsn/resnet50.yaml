# TSN's test protocol on an ImageNet ResNet-50: 25 frames, ten crops of each.
# With `--all_networks.extractor.view ten_crop_pooled`, the crops share two passes over the frame.
streams:
  rgb:
    extractor:
      class_path: Network
      init_args:
        backbone: resnet50.a1_in1k
        samples: 25
        view: ten_crop
    encoder:
      class_path: Max
      init_args:
        parts: 3
    head: SVM
