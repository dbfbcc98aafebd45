"""Reading scenarios from the files that people have, and writing them."""

from bidspan.scenarios.formats.reading import FORMATS, read

__all__ = ["FORMATS", "read"]
