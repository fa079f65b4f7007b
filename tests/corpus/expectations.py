"""What a case expects of its call tree, and how that is measured."""

import functools
import re
from dataclasses import dataclass
from typing import NamedTuple

LAYERS = ("user", "library", "syscall", "kernel")


class Function(NamedTuple):
    layer: str
    name: str


@dataclass
class Node:
    parent: int | None  # Index of an earlier node.
    function: Function
    calls: int = 0


@functools.cache
def plain_name(name: str) -> str:
    """Turns `int ns::f<int>(int) const` into `ns::f<int>`."""
    match = re.fullmatch(r"(?:[\w:*& ]+ (?=\S+>\())?(.+?)\([^()]*\)(?: const)?", name)
    return match[1] if match else name


@dataclass
class Expectation:
    text: str
    kind: str
    context: Function | None  # The caller of an edge, the ancestor of an under.
    function: Function
    relation: str
    count: int

    def layers(self) -> set[str]:
        return {part.layer for part in (self.context, self.function) if part}

    def measure(self, tree: list[Node]) -> int:
        in_context: list[bool] = []
        for node in tree:
            if self.kind == "calls" or node.parent is None:
                in_context.append(self.kind == "calls")
            else:
                inherited = self.kind == "under" and in_context[node.parent]
                in_context.append(inherited or tree[node.parent].function == self.context)
        return sum(
            node.calls
            for node, counted in zip(tree, in_context)
            if counted and node.function == self.function
        )

    def accepts(self, found: int) -> bool:
        verdicts = {"": found == self.count, ">=": found >= self.count, "<=": found <= self.count}
        return verdicts[self.relation]


def parse_expectation(kind: str, words: list[str], library_names: set[str]) -> Expectation:
    def named(name: str) -> Function:
        return Function("library" if name in library_names else "user", name)

    text = " ".join([f"{kind}:", *words])
    arity = 4 if kind == "under" else 3
    bound = re.fullmatch(r"(>=|<=|)(\d+)", words[-1]) if len(words) == arity else None
    if not bound or (kind != "edge" and words[-3] not in LAYERS):
        raise ValueError(f"malformed line `{text}`")
    context = None if kind == "calls" else named(words[0])
    function = named(words[1]) if kind == "edge" else Function(words[-3], words[-2])
    return Expectation(text, kind, context, function, bound[1], int(bound[2]))
