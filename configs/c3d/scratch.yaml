# C3D's architecture search: a network trained from scratch, scored by its own outputs.
reader: decord
streams:
  c3d:
    training: c3d/ucf101
    extractor:
      class_path: Network
      init_args:
        layers: [logits]
        samples: every 16
    encoder: Mean
    head: Direct
