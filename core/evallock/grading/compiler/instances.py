"""The standard library's commonest templates, compiled once and not again in every unit.

Under sanitizers, the members of `vector<int>` take longer to compile than a typical patch does.
So a unit is told that they exist elsewhere, and gets them at the link, built with its own flags.
"""

import re
import tempfile
from pathlib import Path
from typing import NamedTuple

from evallock.grading.compiler.dependencies import dependency_flags, read_dependencies
from evallock.grading.tools import Tools
from evallock.host.build_cache import CacheEntry, cache_key
from evallock.host.processes import Finished
from evallock.text import encode

_OBJECT = "instance.o"
# The last file of each of libstdc++'s headers.
_ENDS = {"vector": "/bits/vector.tcc", "string": "/bits/basic_string.tcc"}


class TemplateInstance(NamedTuple):
    name: str
    type: str
    headers: tuple[str, ...]
    mention: bytes

    @property
    def marker(self) -> str:
        """An object that lacks the instance refers to this symbol, so it cannot link without.

        Otherwise the linker could take the system's own `string`, which checks no index.
        """
        return f"evallock_instance_of_{self.name}_"

    @property
    def declaration(self) -> str:
        return (
            f'extern template class {self.type};\nextern "C" char {self.marker};\n'
            f"__attribute__((used)) static char* const {self.marker}use = &{self.marker};\n"
        )

    @property
    def definition(self) -> str:
        includes = "".join(f"#include <{header}>\n" for header in self.headers)
        marker = f'extern "C" {{ __attribute__((weak)) char {self.marker}; }}'
        return f"{includes}template class {self.type};\n{marker}\n"


_INSTANCES = (
    TemplateInstance("text", "std::basic_string<char>", ("string",), rb"\bstring\b"),
    TemplateInstance(
        "texts", "std::vector<std::string>", ("string", "vector"), rb"vector<(?:std::)?string>"
    ),
    *(
        TemplateInstance(
            element, f"std::vector<{element}>", ("vector",), encode(f"vector<{element}>")
        )
        for element in ("int", "float", "double")
    ),
)


class Instances:
    def __init__(self, tools: Tools, flags: list[str]) -> None:
        self._tools, self._flags = tools, flags

    def declarations(self, code: bytes, prelude: CacheEntry, *, may_build: bool) -> str:
        """What to put after the prelude of a unit with this code."""
        files = "\n".join(prelude.system_files)
        return "".join(
            instance.declaration
            for instance in _INSTANCES
            if re.search(instance.mention, code)
            and all(_ENDS[header] in files for header in instance.headers)
            and self._is_at_hand(instance, may_build)
        )

    def needed_by(self, object_file: Path) -> list[Path | Finished]:
        content = object_file.read_bytes()
        return [self._object(each) for each in _INSTANCES if encode(each.marker) in content]

    def _is_at_hand(self, instance: TemplateInstance, may_build: bool) -> bool:
        key, cache = self._key(instance), self._tools.cache
        is_worthwhile = cache.may_have(key) or (may_build and cache.is_wanted_often(key))
        return is_worthwhile and isinstance(self._object(instance), Path)

    def _key(self, instance: TemplateInstance) -> str:
        return cache_key(self._tools.compiler.identity, self._flags, instance.definition)

    def _object(self, instance: TemplateInstance) -> Path | Finished:
        tools, key = self._tools, self._key(instance)

        def build() -> Path | Finished:
            product = Path(tempfile.mkdtemp(dir=tools.machine.scratch)) / _OBJECT
            if tools.cache.fetch(key, product):
                return product
            command = [tools.compiler.path, *self._flags, "-w", "-c", *dependency_flags(product)]
            command += ["-o", str(product), "-x", "c++", "-"]
            source = encode(instance.definition)
            done = tools.run_tool(command, product.parent, stdin=source, is_patched=False)
            if not done.ok:
                return done
            tools.cache.store(key, [product], read_dependencies(product))
            return product

        return tools.machine.once(key, build)
