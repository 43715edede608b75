# DOVF as published, with TSN's UCF101 schedules. dovf/hmdb51 has those for HMDB51.
reader: decord
streams:
  rgb:
    training: tsn/ucf101-rgb
    extractor: &extractor
      class_path: Network
      init_args:
        layers: [global_pool]
        samples: 25
        view: ten_crop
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
    training: tsn/ucf101-flow
    extractor: *extractor
    encoder: *encoder
    head: *head
    weight: 1.5
