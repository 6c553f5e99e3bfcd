"""Runs an operator once for each way in which things could go wrong, and compares the ends."""

from ktrio.testing._explorer._explore import explore
from ktrio.testing._explorer._process import side_effect
from ktrio.testing._explorer._report import Diverged, Failure, Report

__all__ = ["Diverged", "Failure", "Report", "explore", "side_effect"]
