"""Runs ilion for tests. Old rigs use Python 2.7, so the types are in comments."""

from pytest_ilion.controls import IlionError
from pytest_ilion.server import Address, Ilion

__all__ = ["Address", "Ilion", "IlionError"]
