# Trains no network: a frozen image model says what moves, optical flow says how.
streams:
  appearance:
    extractor:
      class_path: Network
      init_args:
        backbone: vit_small_patch14_dinov2.lvd142m
        layers: [pooled, moving, directions]
        samples: 6
        view: follow
        size: 168
    encoder: MeanStd
    head:
      class_path: SVM
      init_args:
        kernel: chi2
    weight: 1.0
  motion:
    extractor:
      class_path: MotionHistograms
      init_args:
        coordinates: relative
        # HOF is left as it is, to tell left from right.
        mirrored: [mbhx, mbhy]
    encoder:
      class_path: FisherVector
      init_args:
        intra: true
        whiten: false
        sample: 32000
    head:
      class_path: SVM
      init_args:
        kernel: linear
    weight: 1.0
