# C3D's search for the temporal depth of its kernels. In the paper, 3 wins.
base: c3d/scratch
grid:
  depth:
    1: {all_networks.training.model.options.depths: 1}
    3: {all_networks.training.model.options.depths: 3}
    5: {all_networks.training.model.options.depths: 5}
    7: {all_networks.training.model.options.depths: 7}
    rising: {all_networks.training.model.options.depths: [3, 3, 5, 5, 7]}
    falling: {all_networks.training.model.options.depths: [7, 5, 5, 3, 3]}
