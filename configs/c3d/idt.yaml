# C3D's descriptor joined with iDT's bags of words, under one linear SVM.
base: c3d/paper
include: [idt, idt/bow]
streams:
  c3d:
    join: [idt]
  idt:
    weight: 0
