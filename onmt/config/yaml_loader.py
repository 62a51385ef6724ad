"""YAML as people mean it, within limits."""

import logging
import re
from typing import Any

import yaml

from onmt.errors import quoted

logger = logging.getLogger(__name__)

MAX_CHARACTERS = 2_000_000
MAX_DEPTH = 50


class Refused(yaml.MarkedYAMLError):
    """Valid YAML that is no config."""

    def __init__(self, problem: str, mark: Any) -> None:
        super().__init__(problem=problem, problem_mark=mark)


class Loader(yaml.SafeLoader):
    """Leaves `no`, `010`, `1:30` and dates as text: `src_lang: no` is Norwegian, and each option has its own type."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._depth = 0
        self._extents: dict[yaml.Node, tuple[int, int]] = {}  # characters and levels, with aliases written out

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()
        too_deep = Refused(f"values are nested deeper than the limit of {MAX_DEPTH} levels", event.start_mark)
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise too_deep
        node: Any = super().compose_node(parent, index)
        self._depth -= 1
        if not isinstance(event, yaml.AliasEvent):
            self._extents[node] = self._extent(node)
        elif node not in self._extents:
            raise Refused(f"the alias *{event.anchor} is inside its own value", event.start_mark)
        characters, levels = self._extents[node]
        if levels > MAX_DEPTH:
            raise too_deep
        if characters > MAX_CHARACTERS:
            raise Refused(f"its aliases expand past the limit of {MAX_CHARACTERS:,} characters", event.start_mark)
        if isinstance(event, yaml.MappingStartEvent):
            _check_repeated_keys(node, is_outermost=parent is None)
        return node

    def _extent(self, node: yaml.Node) -> tuple[int, int]:
        if isinstance(node, yaml.ScalarNode):
            return len(node.value) + 2, 1
        children = [each for pair in node.value for each in pair] if isinstance(node, yaml.MappingNode) else node.value
        extents = [self._extents[child] for child in children]
        return 2 + sum(size for size, _ in extents), 1 + max((levels for _, levels in extents), default=0)


def _check_repeated_keys(node: yaml.MappingNode, is_outermost: bool) -> None:
    """Published configs repeat plain options, and the last one counts. A repeated corpus or variant would be lost."""
    seen: dict[str, yaml.Node] = {}
    for key, value in node.value:
        if not isinstance(key, yaml.ScalarNode) or key.value == "<<":
            continue
        if (earlier := seen.get(key.value)) and earlier.value != value.value:
            if isinstance(earlier, yaml.MappingNode) or not is_outermost:
                raise Refused(f"{quoted(key.value)} is given twice. Rename one, or remove it", key.start_mark)
            logger.warning("%s is given twice, and line %d counts.", quoted(key.value), key.start_mark.line + 1)
        seen[key.value] = value


def _plain_value(_: Loader, node: Any) -> bool | int | str:
    if (word := str(node.value).lower()) in ("true", "false"):
        return word == "true"
    return int(word) if re.fullmatch(r"0|-?[1-9][0-9]{0,99}", word) else node.value


def _float(loader: Loader, node: Any) -> float | str:
    return node.value if ":" in node.value else loader.construct_yaml_float(node)


for _tag in ("bool", "int", "timestamp", "value"):
    Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _plain_value)
Loader.add_constructor("tag:yaml.org,2002:float", _float)
