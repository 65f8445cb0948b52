"""The whole metagene analysis."""

from coexa.engine.metagenes.result import Metagenes

__all__ = ["Metagenes"]
