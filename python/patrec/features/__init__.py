"""Transformers that turn tagged sequences into vectors, or remove what should not matter."""

from ._continuous import PeriodicInvariants, RotationInvariants
from ._relabelling import GraphInvariants, PermutationInvariants, RigidMotionInvariants
from ._rubric import RubricEncoder

__all__ = [
    "GraphInvariants",
    "PeriodicInvariants",
    "PermutationInvariants",
    "RigidMotionInvariants",
    "RotationInvariants",
    "RubricEncoder",
]
