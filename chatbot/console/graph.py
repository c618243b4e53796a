"""This module lays out a dependency graph in columns, so that no two arrows share a line and none runs behind a box."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean

BOX_WIDTH = 240
BOX_HEIGHT = 112
_ACROSS = BOX_WIDTH + 60
_GAP = 20
_ARROWHEAD = 8


@dataclass(eq=False)
class Node:
    """A node is a box, or the lane in which one arrow crosses a column."""

    column: int
    height: int
    y: float = 0
    before: list["Node"] = field(default_factory=list)
    after: list["Node"] = field(default_factory=list)

    @property
    def x(self) -> int:
        return self.column * _ACROSS

    def port(self, other: "Node", side: list["Node"]) -> float:
        """Return the height at which the arrow to or from this neighbour meets the node."""
        place = sorted(side, key=lambda node: node.y).index(other) + 1
        return round(self.y + self.height * place / (len(side) + 1), 1)


@dataclass(frozen=True)
class Graph:
    boxes: dict[str, Node]
    arrows: dict[tuple[str, str], str]
    """The SVG path of each arrow, by its two ends."""
    width: int
    height: float


def lay_out(requires: Mapping[str, Sequence[str]]) -> Graph:
    """Lay out boxes, each of which comes after those that it requires."""
    boxes: dict[str, Node] = {}
    routes: dict[tuple[str, str], list[Node]] = {}
    columns: dict[int, list[Node]] = defaultdict(list)
    for name, required in requires.items():
        box = Node(max((boxes[each].column + 1 for each in required), default=0), BOX_HEIGHT)
        boxes[name] = box
        columns[box.column].append(box)
        for source in dict.fromkeys(required):
            lanes = [Node(column, 0) for column in range(boxes[source].column + 1, box.column)]
            for lane in lanes:
                columns[lane.column].append(lane)
            routes[source, name] = [boxes[source], *lanes, box]
            for left, right in pairwise(routes[source, name]):
                left.after.append(right)
                right.before.append(left)
    height = max((_stack(columns[column]) for column in sorted(columns)), default=0)
    width = max((box.x + BOX_WIDTH for box in boxes.values()), default=0)
    return Graph(boxes, {ends: _path(route) for ends, route in routes.items()}, width, height)


def _stack(column: list[Node]) -> float:
    """Place a column's nodes in the order of those that lead to them, which spares crossings. Return its height."""
    y = 0
    for node in sorted(column, key=lambda node: fmean([each.y for each in node.before] or [0])):
        node.y = y
        y += node.height + _GAP
    return y


def _path(route: list[Node]) -> str:
    first = route[0]
    path = f"M{first.x + BOX_WIDTH} {first.port(route[1], first.after)}"
    for left, right in pairwise(route):
        start = left.x + BOX_WIDTH
        end = right.x - _ARROWHEAD
        middle = (start + end) // 2
        to_y = right.port(left, right.before)
        path += f" H{start} C{middle} {left.port(right, left.after)} {middle} {to_y} {end} {to_y}"
    return f"{path} h{_ARROWHEAD - 1}"
