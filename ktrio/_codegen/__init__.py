"""Write model classes from schemas: the built-in groups' and custom resources'."""

from ktrio._codegen._crds import generate_from_crds

__all__ = ["generate_from_crds"]
