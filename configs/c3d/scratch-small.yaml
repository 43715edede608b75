# The same as c3d/scratch, sized for a CPU.
base: c3d/scratch
reader: pyav
streams:
  c3d:
    training: c3d/small
