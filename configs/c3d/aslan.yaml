# For dovf pairs: C3D's four layers, each averaged over clips 8 frames apart, give 48 measures.
# The weights derive from the Sports-1M model, which is not for commercial use. They are the port
# whose layout always has fc8, which prob needs.
streams:
  c3d:
    extractor:
      class_path: Network
      init_args:
        backbone: c3d
        weights: http://imagelab.ing.unimore.it/files/c3d_pytorch/c3d.pickle
        layout: c3d-davidea
        layers: [prob, fc7, fc6, pool5]
        maps: flatten
        samples: every 8
    encoder: Mean
