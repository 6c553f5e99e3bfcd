"""kubeconfig and in-cluster settings, as one frozen value. Nothing here uses the network."""

from ktrio._config._load import load_config
from ktrio._config._values import Config, ExecPlugin, Impersonation

__all__ = ["Config", "ExecPlugin", "Impersonation", "load_config"]
