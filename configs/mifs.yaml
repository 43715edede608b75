# Multi-skip feature stacking: iDT at several frame skips, sized for a CPU. See docs/motion.md.
streams:
  mifs:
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
        skips: 2
        threshold: 0.4
    encoder:
      class_path: FisherVector
      init_args:
        sample: 32000
    head:
      class_path: SVM
      init_args:
        kernel: linear
