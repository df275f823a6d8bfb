"""Reads the YAML of an experiment document, within limits, and remembers where each key is."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import Composer
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from worldbridge.continual.sections import ConfigError, Place
from worldbridge.protocol.errors import InvalidInput, suggest

MAX_BYTES = 1 << 20
MAX_DEPTH = 32
MAX_VALUES = 100_000

_TAG = "tag:yaml.org,2002:"
_PLAIN_TAGS = {_TAG + kind for kind in ("null", "bool", "int", "float", "str", "seq", "map")}
_TRUTH_WORDS = {"yes", "no", "on", "off", "true", "false"}
_NAME_KEYS = {"name", "regime_id", "alias_of"}


@dataclass(frozen=True)
class Source:
    """Where a document came from, to put in front of its mistakes."""

    name: str = field(default="the document", compare=False)
    lines: Mapping[Place, int] = field(default_factory=dict, compare=False)

    @contextmanager
    def locating(self) -> Iterator[None]:
        try:
            yield
        except ConfigError as error:
            places = (error.place[:length] for length in range(len(error.place), 0, -1))
            line = next((self.lines[place] for place in places if place in self.lines), None)
            where = f"{self.name}, line {line}" if line else self.name
            raise InvalidInput(f"{where}: {error}") from None


def read_document(text: str | bytes, name: str) -> tuple[Any, Source]:
    """The plain values in `text`, and their source."""
    if len(text) > MAX_BYTES:
        raise InvalidInput(f"{name} is larger than {MAX_BYTES:,} bytes, the limit for a document.")
    yaml = YAML(typ="safe", pure=True)
    yaml.Composer = _DepthLimitedComposer
    try:
        root = yaml.compose(text)
        if root is None:
            raise InvalidInput(f"{name} is empty. It needs env, algorithm and rollout.")
        survey = _Survey()
        survey.visit(root, ())
        return yaml.constructor.construct_document(root), Source(name, survey.lines)
    except MarkedYAMLError as error:
        problem = ", ".join(filter(None, (error.context, error.problem)))
        line = (error.problem_mark or error.context_mark).line + 1
        raise InvalidInput(f"{name}, line {line}: {problem}.") from None
    except YAMLError as error:
        problem = str(error).splitlines()[0]
        raise InvalidInput(f"{name} is not YAML saved as UTF-8 text: {problem}.") from None
    except InvalidInput:
        raise
    except (ValueError, KeyError) as error:
        raise InvalidInput(f"{name} has a value that cannot be read: {error}.") from None


class _DepthLimitedComposer(Composer):
    """Refuses deep nesting before it overflows the stack. ruamel.yaml has no limit before 0.19."""

    _nesting = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self._nesting > MAX_DEPTH:
            raise _refusal(self.parser.peek_event(), _TOO_DEEP)
        self._nesting += 1
        node = super().compose_node(parent, index)
        self._nesting -= 1
        return node


class _Survey:
    """Walks a document with its aliases expanded, before any of it is built."""

    def __init__(self) -> None:
        self.lines: dict[Place, int] = {}
        self._values = 0

    def visit(self, node: Node, place: Place) -> None:
        self._values += 1
        if self._values > MAX_VALUES:
            raise _refusal(node, f"aliases included, the document passes {MAX_VALUES:,} values")
        if len(place) > MAX_DEPTH:
            raise _refusal(node, _TOO_DEEP)
        if isinstance(node, MappingNode):
            self._visit_mapping(node, place)
        elif isinstance(node, SequenceNode):
            for index, item in enumerate(node.value):
                self.lines[*place, index] = item.start_mark.line + 1
                self.visit(item, (*place, index))
        elif isinstance(node, ScalarNode) and node.style is None:
            _retag(node, place)
        if node.tag not in _PLAIN_TAGS:
            raise _refusal(node, f"a document holds plain values, not {node.tag}")

    def _visit_mapping(self, node: MappingNode, place: Place) -> None:
        seen: dict[str, int] = {}
        for key, value in node.value:
            if not isinstance(key.value, str):
                raise _refusal(key, "a key must be plain text")
            if key.value in seen:
                raise _refusal(key, f"{key.value!r} is already set on line {seen[key.value]}")
            seen[key.value] = self.lines[*place, key.value] = key.start_mark.line + 1
            self.visit(value, (*place, key.value))


def _retag(node: Node, place: Place) -> None:
    is_name = bool(place) and place[-1] in _NAME_KEYS and node.tag != _TAG + "null"
    if is_name or node.tag == _TAG + "timestamp":
        node.tag = _TAG + "str"
    elif node.value.lower() in _TRUTH_WORDS:
        # YAML 1.2 reads `is_slippery: no` as text, which a world would take for true.
        node.tag = _TAG + "bool"


def _refusal(node: Node, problem: str) -> MarkedYAMLError:
    return MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


_TOO_DEEP = f"this is nested more than {MAX_DEPTH} deep, the limit for a document"


def override(document: Any, settings: Mapping[str, Any]) -> Any:
    """A copy of `document` with each dotted key of `settings` set. A number indexes a list."""
    for dotted, value in settings.items():
        document = _with(document, dotted.split("."), value, dotted)
    return document


def _with(parent: Any, keys: list[str], value: Any, dotted: str) -> Any:
    if not keys:
        return value
    key, rest = keys[0], keys[1:]
    if isinstance(parent, list):
        if key not in (indices := [str(index) for index in range(len(parent))]):
            raise ConfigError(
                f"cannot set {dotted}: the list has no {key!r}. {suggest(key, indices)}"
            )
        at = int(key)
        return [*parent[:at], _with(parent[at], rest, value, dotted), *parent[at + 1 :]]
    if not isinstance(parent, dict | None):
        raise ConfigError(f"cannot set {dotted}: {parent!r} has no keys.")
    return (parent or {}) | {key: _with((parent or {}).get(key), rest, value, dotted)}


def leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each value that holds no others, with its dotted key."""
    if isinstance(value, dict | list) and value:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, f"{path}.{key}" if path else str(key))
    else:
        yield path, value
