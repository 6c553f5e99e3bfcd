"""kubeconfig and in-cluster settings, as one frozen value. Nothing here uses the network."""

from ktrio._config._config import Config
from ktrio._config._context import OIDC_CURE, reread_id_token
from ktrio._config._load import KubeconfigContext, load_config, load_contexts
from ktrio._config._urls import PROXY_SCHEMES, SERVER_SCHEMES, Url, ascii_host, parse_url
from ktrio._config._values import (
    ExecPlugin,
    Impersonation,
    OidcLogin,
    basic_auth,
    check_header_text,
)

__all__ = [
    "OIDC_CURE",
    "PROXY_SCHEMES",
    "SERVER_SCHEMES",
    "Config",
    "ExecPlugin",
    "Impersonation",
    "KubeconfigContext",
    "OidcLogin",
    "Url",
    "ascii_host",
    "basic_auth",
    "check_header_text",
    "load_config",
    "load_contexts",
    "parse_url",
    "reread_id_token",
]
