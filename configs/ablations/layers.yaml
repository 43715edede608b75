# DOVF's Table 2: which layer, counted from the top, gives the best local features.
base: dovf/paper
all_networks.extractor.maps: flatten
grid:
  layer:
    L-1: {all_networks.extractor.layers: [L-1]}
    L-2: {all_networks.extractor.layers: [L-2]}
    L-3: {all_networks.extractor.layers: [L-3]}
    L-4: {all_networks.extractor.layers: [L-4]}
    L-5: {all_networks.extractor.layers: [L-5]}
    L-1 + L-2: {all_networks.extractor.layers: [L-1, L-2]}
    L-2 + L-3: {all_networks.extractor.layers: [L-2, L-3]}
    L-2 + L-3 + L-4: {all_networks.extractor.layers: [L-2, L-3, L-4]}
published:
  source: Lan, Zhu and Hauptmann (2017), Table 2. Two BN-Inception streams, split 1.
  recipes: {UCF101: dovf/paper}
  splits: [1]
  accuracy:
    L-1: {UCF101: 91.7}
    L-2: {UCF101: 94.2}
    L-3: {UCF101: 93.9}
    L-4: {UCF101: 91.4}
    L-5: {UCF101: 89.8}
