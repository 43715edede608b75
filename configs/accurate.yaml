# The default with a network that has seen actions, looking both at what moves and at the scene.
include: default
streams:
  appearance:
    extractor:
      backbone: xclip_base_patch32.k400
      samples: 12
      size: null
  scene:
    extractor:
      class_path: Network
      init_args:
        backbone: xclip_base_patch32.k400
        layers: [pooled, moving, directions]
        samples: 8
        resize: 224
    encoder: MeanStd
  motion:
    weight: 1.5
