import pkgutil
import re
from importlib import import_module

import evallock
from evallock.text.patterns import lazy_pattern


def test_a_lazy_pattern_keeps_its_flags():
    assert lazy_pattern("a+", re.IGNORECASE).findall("a AA") == ["a", "AA"]


def test_every_lazy_pattern_compiles():
    names = (x.name for x in pkgutil.walk_packages(evallock.__path__, "evallock."))
    modules = [import_module(name) for name in names if not name.endswith("__main__")]
    kind = type(lazy_pattern(""))
    patterns = [x for module in modules for x in vars(module).values() if isinstance(x, kind)]
    assert patterns and all(pattern.groups >= 0 for pattern in patterns)
