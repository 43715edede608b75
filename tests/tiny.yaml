# The shape of the default recipe, with a network that needs no download.
trainer: {accelerator: cpu, precision: 32-true, workers: 0}
streams:
  appearance:
    extractor:
      class_path: Network
      init_args: {backbone: test_resnet, weights: random, samples: 3, size: 32}
    encoder: {class_path: Max, init_args: {parts: 3}}
    weight: 0.25
  motion:
    extractor:
      class_path: MotionHistograms
      init_args: {size: 56, cuboids: [16], limit: 100}
    encoder: {class_path: FisherVector, init_args: {clusters: 4, pca: 8}}
    head: {kernel: linear}
