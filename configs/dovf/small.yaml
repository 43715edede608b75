# DOVF sized for a CPU: a small backbone, small frames, DIS flow and no crops.
streams:
  rgb:
    training: tsn/small-rgb
    extractor: &extractor
      class_path: Network
      init_args:
        layers: [pooled]
        samples: 25
        view: whole
    encoder: &encoder
      class_path: Max
      init_args:
        parts: 3
    head: &head
      class_path: SVM
      init_args:
        kernel: chi2
        C: 100
    weight: 1.0
  flow:
    training: tsn/small-flow
    extractor: *extractor
    encoder: *encoder
    head: *head
    weight: 1.5
