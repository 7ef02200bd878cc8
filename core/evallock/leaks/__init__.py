"""Finding oracle code in what a model sees. No result ever quotes an oracle."""

from evallock.leaks.comparing import Leak
from evallock.leaks.index import LeakIndex
from evallock.leaks.scanning import find_leaks, leaks_in_file, leaks_in_project

__all__ = ["Leak", "LeakIndex", "find_leaks", "leaks_in_file", "leaks_in_project"]
