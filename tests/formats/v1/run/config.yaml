trainer:
  accelerator: cpu
  devices: auto
  num_nodes: 1
  precision: 32-true
  workers: 0
data: /example/clips
splits: null
split: null
group: null
folds: 4
seed: 0
refit: false
reader: pyav
store: /example/store
wandb: null
streams:
  appearance:
    extractor:
      class_path: dovf.models.Network
      init_args:
        backbone: null
        weights: /example/weights.safetensors
        layers:
        - pooled
        samples: 3
        view: centre
        size: null
        resize: null
        maps: mean
        layout: null
        options: null
    encoder:
      class_path: dovf.encoders.Max
      init_args:
        parts: 3
        power: 1.0
        intra: false
        l2: false
    head:
      class_path: dovf.heads.SVM
      init_args:
        kernel: chi2
        C: 100.0
        gamma: null
    weight: 1.0
    join: []
    pca: null
    training: null
  motion:
    extractor:
      class_path: dovf.motion.MotionHistograms
      init_args:
        descriptors:
        - hof
        flow: dis_fast
        size: 56
        fps: 15.0
        length: 6
        cuboids:
        - 16
        threshold: 0.2
        limit: 8
        short_clips: hold
        tracking: false
        camera: median
        scales: 1
        skips: 0
        coordinates: false
    encoder:
      class_path: dovf.encoders.FisherVector
      init_args:
        parts: 1
        power: 0.5
        intra: false
        l2: true
        clusters: 2
        pca: 2
        whiten: true
        sample: 64000
        seed: 0
    head:
      class_path: dovf.heads.SVM
      init_args:
        kernel: linear
        C: 100.0
        gamma: null
    weight: 1.5
    join: []
    pca: null
    training: null
