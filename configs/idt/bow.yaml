# To lay over idt: the C3D paper's baseline, a bag of 5,000 words for each descriptor.
streams:
  idt:
    encoder:
      class_path: BagOfWords
      init_args:
        clusters: 5000
        pca: null
        l2: true
