# DOVF's Table 5. The base recipe must train its networks.
base: dovf/paper
grid:
  method:
    iDT: [{all_streams: null}, idt]
    MIFS: [{all_streams: null}, mifs]
    two-stream: [tsn/score-average, {all_networks.training.model.segments: 1}]
    TSN: tsn/score-average
    Deep Quantization: null
    TLE: [tsn/score-average, {all_networks.training.model.consensus: bilinear}]
    DOVF: {}
    DOVF + MIFS: dovf/mifs
published:
  source: Lan, Zhu and Hauptmann (2017), Table 5. Each method's own authors' figure, on all splits.
  accuracy:
    iDT: {UCF101: 85.9, HMDB51: 57.2}
    MIFS: {UCF101: 89.1, HMDB51: 65.1}
    two-stream: {UCF101: 88.0, HMDB51: 59.4}
    TSN: {UCF101: 94.0, HMDB51: 68.5}
    Deep Quantization: {UCF101: 94.2}
    TLE: {UCF101: 95.6, HMDB51: 71.1}
    DOVF: {UCF101: 94.9, HMDB51: 71.7}
    DOVF + MIFS: {UCF101: 95.3, HMDB51: 75.0}
