"""From one vector a video to class scores, fused scores and probabilities."""

from dovf.heads.base import Head
from dovf.heads.calibration import fit_temperature, probabilities
from dovf.heads.direct import Direct
from dovf.heads.kernels import chi2_kernel
from dovf.heads.svm import SVM

__all__ = ["SVM", "Direct", "Head", "chi2_kernel", "fit_temperature", "probabilities"]
