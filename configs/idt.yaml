# Improved dense trajectories, sized for a CPU. docs/motion.md gives the paper's sizes.
streams:
  idt:
    extractor:
      class_path: MotionHistograms
      init_args:
        descriptors: [shape, hog, hof, mbhx, mbhy]
        tracking: true
        camera: homography
        scales: 3
        length: 6
        cuboids: [24]
        limit: 3000
    encoder:
      class_path: FisherVector
      init_args:
        sample: 32000
    head:
      class_path: SVM
      init_args:
        kernel: linear
