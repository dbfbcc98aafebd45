"""Seeded scenarios of well-known shapes."""

from bidspan.scenarios.generators.generation import SHAPES, generate
from bidspan.scenarios.generators.platforms import PLATFORMS

__all__ = ["PLATFORMS", "SHAPES", "generate"]
