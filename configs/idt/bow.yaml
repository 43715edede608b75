# The C3D paper's iDT baseline: a bag of 5,000 words for each descriptor.
base: idt
streams:
  idt:
    encoder:
      class_path: BagOfWords
      init_args:
        clusters: 5000
        pca: null
        l2: true
