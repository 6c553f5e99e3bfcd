"""Manifests, sets of them, and Jobs."""

from ktrio._deploy._apply_all import apply_all
from ktrio._deploy._manifests import Manifest, load_manifests

__all__ = ["Manifest", "apply_all", "load_manifests"]
