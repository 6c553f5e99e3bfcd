"""The DNS names that Kubernetes demands. CRDs carry the patterns, so they keep to Go's syntax."""

import re

DNS_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
DNS_NAME = rf"{DNS_LABEL}(\.{DNS_LABEL})*"


def is_dns_label(text: object) -> bool:
    return isinstance(text, str) and len(text) <= 63 and bool(re.fullmatch(DNS_LABEL, text))


def is_dns_name(text: object) -> bool:
    return isinstance(text, str) and len(text) <= 253 and bool(re.fullmatch(DNS_NAME, text))
