# DOVF's Table 3: how the local features of each third of a video are aggregated.
base: frozen
grid:
  aggregator:
    mean: {all_networks.encoder: Mean}
    mean + std: {all_networks.encoder: MeanStd}
    max: {all_networks.encoder: Max}
    BoW:
      all_networks.encoder: {class_path: BagOfWords, pca: 256, whiten: false, clusters: 256}
    Fisher:
      all_networks.encoder: {class_path: FisherVector, pca: 256, whiten: false, clusters: 256}
      all_networks.head.kernel: linear
    VLAD:
      all_networks.encoder: {class_path: VLAD, pca: 256, whiten: false, clusters: 256}
      all_networks.head.kernel: linear
published:
  source: Lan, Zhu and Hauptmann (2017), Table 3. Two BN-Inception streams, split 1.
  recipes: {UCF101: dovf/paper, HMDB51: dovf/hmdb51}
  splits: [1]
  accuracy:
    mean: {UCF101: 93.8, HMDB51: 71.1}
    mean + std: {UCF101: 94.2, HMDB51: 72.0}
    max: {UCF101: 94.2, HMDB51: 72.5}
    BoW: {UCF101: 85.3, HMDB51: 53.4}
    Fisher: {UCF101: 83.8, HMDB51: 58.5}
    VLAD: {UCF101: 89.2, HMDB51: 64.7}
