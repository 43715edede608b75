# To lay over dovf/paper: TSN's HMDB51 schedules.
streams:
  rgb:
    training: tsn/hmdb51-rgb
  flow:
    training: tsn/hmdb51-flow
