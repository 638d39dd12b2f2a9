"""The language's definition, evaluated naively with NumPy and exact to the bit.

It shares no code with the product. The validator recomputes with the product's own engine, so
this is the only witness against a fault that every back end has in common.
"""
from .interpreter import evaluate

__all__ = ["evaluate"]
