"""Live monitoring. Importing `Publisher` from here loads no detector."""

from steadyhand.online.publisher import Publisher

__all__ = ["Publisher"]
