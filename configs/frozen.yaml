# DOVF's spatial stream without the training: a small ImageNet network, quick on every frame.
streams:
  rgb:
    extractor:
      class_path: Network
      init_args:
        backbone: mobilenetv3_large_100.ra_in1k
        samples: 25
        view: whole
        size: 160
    encoder:
      class_path: Max
      init_args:
        parts: 3
    head: SVM
