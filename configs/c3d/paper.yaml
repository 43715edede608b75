# C3D's video descriptor: the mean of fc6 over clips 8 frames apart, and a linear SVM.
# The weights derive from the Sports-1M model, which is not for commercial use.
streams:
  c3d:
    extractor:
      class_path: Network
      init_args:
        backbone: c3d
        weights: https://download.openmmlab.com/mmaction/recognition/c3d/c3d_sports1m_pretrain_20201016-dcc47ddc.pth
        layout: c3d-mmaction2
        layers: [fc6]
        samples: every 8
    encoder:
      class_path: Mean
      init_args:
        l2: true
    head:
      class_path: SVM
      init_args:
        kernel: linear
