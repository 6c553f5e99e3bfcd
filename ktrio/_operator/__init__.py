"""A whole operator as one value: its controllers, their shared caches, and its replicas."""

from ktrio._operator._context import Context
from ktrio._operator._declaration import Controller
from ktrio._operator._operator import Operator, definitions_of, granted_rules

__all__ = ["Context", "Controller", "Operator", "definitions_of", "granted_rules"]
