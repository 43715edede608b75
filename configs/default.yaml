# Trains no network: a frozen image model says what is in view, optical flow says how it moves.
streams:
  appearance:
    extractor:
      class_path: Network
      init_args:
        backbone: vit_small_patch14_dinov2.lvd142m
        samples: 6
        view: whole
        size: 196
    encoder:
      class_path: Max
      init_args:
        parts: 3
    head:
      class_path: SVM
      init_args:
        kernel: chi2
    weight: 1.0
  motion:
    extractor: MotionHistograms
    encoder: FisherVector
    head:
      class_path: SVM
      init_args:
        kernel: linear
    weight: 1.5
