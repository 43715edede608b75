# TSN's own way to score a video: the mean of its snippets' logits, with no SVM.
base: dovf/paper
all_networks:
  extractor:
    layers: [logits]
  encoder:
    class_path: Mean
    init_args:
      parts: 1
  head: Direct
