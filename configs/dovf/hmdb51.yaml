# DOVF as published, with TSN's HMDB51 schedules.
base: dovf/paper
streams:
  rgb:
    training: tsn/hmdb51-rgb
  flow:
    training: tsn/hmdb51-flow
