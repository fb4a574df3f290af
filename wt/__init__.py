"""Run commands in a sandbox that can be proved to hold.

The names in ``__all__`` are the whole Python API. Every module below this package is private.
"""

from wt._errors import EnforcementError, PolicyError, WtError

__version__ = "0.1.0"
__all__ = ["EnforcementError", "PolicyError", "WtError"]
