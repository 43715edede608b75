"""Optical flow, and descriptors of it."""

from dovf.motion.camera import warped_flow
from dovf.motion.extractor import MotionHistograms
from dovf.motion.flow import optical_flow

__all__ = ["MotionHistograms", "optical_flow", "warped_flow"]
