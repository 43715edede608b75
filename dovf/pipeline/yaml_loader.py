"""YAML that cannot run code, hide a setting or swell without bound."""

from itertools import chain
from typing import Any

import yaml

from dovf.limits import CONFIG_DEPTH, CONFIG_VALUES


class StrictLoader(yaml.SafeLoader):
    depth = written = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth, self.written = self.depth + 1, self.written + 1
        CONFIG_VALUES.check(self.written, "There are")
        CONFIG_DEPTH.check(self.depth, "Settings are nested to")
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def construct_document(self, node: yaml.Node) -> Any:
        # A few aliases of aliases can stand for billions of values, or for themselves.
        count, waiting = 1, [(node, 1)]
        while waiting:
            part, depth = waiting.pop()
            if isinstance(part, yaml.CollectionNode):
                is_mapping = isinstance(part, yaml.MappingNode)
                inner = list(chain.from_iterable(part.value)) if is_mapping else part.value
                CONFIG_DEPTH.check(depth, "Settings are nested to")
                CONFIG_VALUES.check(count := count + len(inner), "There are")
                waiting += [(each, depth + 1) for each in inner]
        return super().construct_document(node)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, KeyError, AttributeError, IndexError) as error:
            # As for the date 2024-13-01.
            problem = f"'{str(node.value)[:40]}' needs quotes"
            raise yaml.MarkedYAMLError(None, None, problem, node.start_mark) from error

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        # PyYAML would keep the last of two equal keys and drop the first without a word.
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    None, None, f"'{key.value}' is given twice", key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)
