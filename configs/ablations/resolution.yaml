# C3D's search for an input size. A crop is 7/8 of the frame's height.
base: c3d/scratch
grid:
  input:
    64: {all_networks.training.model.options.size: 56}
    128: {all_networks.training.model.options.size: 112}
    256: {all_networks.training.model.options.size: 224}
