# Accuracy when PCA shrinks the video descriptor, as in the C3D paper; use c3d/paper to repeat that.
# N training videos give at most N dimensions.
base: frozen
all_networks:
  encoder: {class_path: Mean, parts: 1, l2: true}
  head: {class_path: SVM, kernel: linear}
grid:
  all_streams.pca: [10, 20, 50, 100, 200, 500, null]
published:
  source: Tran et al. (2015). C3D's fc6.
  accuracy:
    10: {UCF101: 52.8}
