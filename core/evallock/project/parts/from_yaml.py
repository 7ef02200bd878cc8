"""A YAML file as nodes. An alias has the place of its anchor."""

from functools import cache

import yaml
from yaml.composer import Composer
from yaml.constructor import SafeConstructor

from evallock.project.parts.nodes import BadPart, Node

_STANDARD = "tag:yaml.org,2002:"
_SCALARS = tuple(_STANDARD + kind for kind in ("null", "bool", "int", "float"))
_AS_WRITTEN = tuple(_STANDARD + kind for kind in ("str", "timestamp", "value", "map", "seq"))


class _Loader(Composer, yaml.CSafeLoader):
    """libyaml's parser is fast, but its own composer overflows the stack on deep nesting."""

    def __init__(self, text: str) -> None:
        yaml.CSafeLoader.__init__(self, text)
        Composer.__init__(self)


def parse(text: str) -> Node:
    try:
        root = _Loader(text).get_single_node()
    except yaml.MarkedYAMLError as error:
        what = ", ".join(filter(None, [error.context, error.problem]))
        mark = error.problem_mark or error.context_mark
        raise BadPart(f"invalid YAML: {what}", mark.index if mark else 0) from error
    except yaml.reader.ReaderError as error:
        offset = len(text.encode()[: error.position].decode(errors="ignore"))
        raise BadPart(f"invalid YAML: {error.reason}", offset) from error
    return Node(0, 0, dict) if root is None else _YamlReader(text).node(root)


class _YamlReader:
    def __init__(self, text: str) -> None:
        self._text = text
        self._members = cache(self._merged_members)

    def node(self, node: yaml.Node) -> Node:
        start, last = node.start_mark.index, node
        # A block ends where the next key starts, after any comments on that one.
        while isinstance(last, yaml.CollectionNode) and last.value and not last.flow_style:
            item = last.value[-1][1] if isinstance(last, yaml.MappingNode) else last.value[-1]
            if item.start_mark.index <= last.start_mark.index:
                break  # An alias.
            last = item
        end = start + len(self._text[start : last.end_mark.index].rstrip())
        return Node(start, end, lambda: self._read(node))

    def _read(self, node: yaml.Node) -> object:
        start, end = node.start_mark.index, node.end_mark.index
        if node.tag in _SCALARS:
            try:
                return SafeConstructor().construct_object(node)
            except (ValueError, LookupError, yaml.YAMLError) as error:
                raise BadPart(f"invalid YAML: this is no `{node.tag}`", start) from error
        value = node.value
        if isinstance(node, yaml.MappingNode):
            value = self._members(node)
        elif isinstance(node, yaml.SequenceNode):
            value = [self.node(item) for item in node.value]
        if node.tag in _AS_WRITTEN:
            return value
        # Only the harness knows what a tag such as `!include` does, so it is part of the value.
        if isinstance(value, dict):
            return value | {node.tag: Node(start, start, lambda: None)}
        return {node.tag: Node(start, end, lambda: value)}

    def _merged_members(self, mapping: yaml.Node) -> dict[str, Node]:
        inherited: dict[str, Node] = {}
        own = {}
        for key, value in mapping.value:
            if key.tag == _STANDARD + "merge":
                for base in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(base, yaml.MappingNode):
                        raise BadPart("invalid YAML: `<<` needs a mapping", key.start_mark.index)
                    inherited = self._members(base) | inherited
            elif isinstance(key, yaml.ScalarNode):
                own[key.value] = self.node(value)
            else:
                own[self._text[key.start_mark.index : key.end_mark.index]] = self.node(value)
        return inherited | own
