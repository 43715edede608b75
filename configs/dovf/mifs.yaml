# DOVF fused with MIFS. The paper gives no weight for MIFS, so it has that of the RGB stream.
base: dovf/paper
include: mifs
