# DOVF's Table 4: how many snippets of a video are enough.
base: frozen
grid:
  all_networks.extractor.samples: [3, 9, 15, 21, 25, all]
published:
  source: Lan, Zhu and Hauptmann (2017), Table 4. Two BN-Inception streams, split 1.
  recipes: {UCF101: dovf/paper, HMDB51: dovf/hmdb51}
  splits: [1]
  accuracy:
    3: {UCF101: 91.6, HMDB51: 64.6}
    9: {UCF101: 93.5, HMDB51: 70.9}
    15: {UCF101: 93.8, HMDB51: 72.3}
    21: {UCF101: 94.1, HMDB51: 71.8}
    25: {UCF101: 94.2, HMDB51: 72.5}
    all: {UCF101: 94.3, HMDB51: 72.4}
