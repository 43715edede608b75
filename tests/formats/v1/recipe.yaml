trainer:
  accelerator: cpu
  precision: 32-true
  workers: 0
streams:
  appearance:
    extractor:
      class_path: Network
      weights: weights.safetensors
      samples: 3
    encoder:
      class_path: Max
      parts: 3
  motion:
    extractor:
      class_path: MotionHistograms
      init_args:
        descriptors:
        - hof
        size: 56
        cuboids:
        - 16
        limit: 8
    encoder:
      class_path: FisherVector
      clusters: 2
      pca: 2
    head:
      kernel: linear
    weight: 1.5
