"""Manifests, sets of them, and Jobs."""

from ktrio._deploy._apply_all import apply_all
from ktrio._deploy._manifests import Manifest, load_manifests
from ktrio._deploy._migrate import migrate_storage

__all__ = ["Manifest", "apply_all", "load_manifests", "migrate_storage"]
