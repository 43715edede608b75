# The default on fewer and smaller frames.
include: default
streams:
  appearance:
    extractor:
      samples: 4
      size: 112
  motion:
    extractor:
      size: 100
      fps: 10
      cuboids: [16, 32]
      threshold: 0.15
      limit: 700
    encoder:
      clusters: 32
      sample: 16000
