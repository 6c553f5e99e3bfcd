"""Manifests, sets of them, and Jobs."""

from ktrio._deploy._apply_all import apply_all
from ktrio._deploy._changes import Change, Progress
from ktrio._deploy._deploy import deploy, undeploy
from ktrio._deploy._diff import field_changes
from ktrio._deploy._entries import read_entries
from ktrio._deploy._jobs import run_job
from ktrio._deploy._manifests import Manifest, load_manifests
from ktrio._deploy._migrate import migrate_storage

__all__ = [
    "Change",
    "Manifest",
    "Progress",
    "apply_all",
    "deploy",
    "field_changes",
    "load_manifests",
    "migrate_storage",
    "read_entries",
    "run_job",
    "undeploy",
]
