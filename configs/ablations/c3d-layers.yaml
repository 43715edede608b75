# Which of C3D's layers makes the best video descriptor.
base: c3d/paper
all_networks:
  extractor: {maps: flatten}
  encoder: {class_path: Mean, l2: true}
  head: {class_path: SVM, kernel: linear}
grid:
  all_networks.extractor.layers: [pool5, fc6, fc7, prob]
