"""The route finding of the engine's characters, without a new grid of nodes for every step."""

import heapq
from typing import Any

from discoveryworld.Layer import Layer
from discoveryworld.Pathfinding import Pathfinder

from worldbridge_servers.discoveryworld.engine.fast_world import SIZE, FastWorld, Tile

_BLOCKED, _OPEN, _DOOR, _CROWDED = 0, 1, 20, 10
_AGENTS = Layer.AGENT.value

# North, east, south, west: ties between routes are broken in this order.
_NEIGHBOURS = [
    [
        (i * SIZE + j, i, j)
        for i, j in ((x, y - 1), (x + 1, y), (x, y + 1), (x - 1, y))
        if 0 <= i < SIZE and 0 <= j < SIZE
    ]
    for x in range(SIZE)
    for y in range(SIZE)
]


class FastPathfinder(Pathfinder):  # type: ignore[misc]
    """A* with the costs and the tie-breaks of the stock one, so that it picks the same route."""

    def findPathNextStep(
        self, world: FastWorld, startX: int, startY: int, endX: int, endY: int
    ) -> Any:
        if not all(0 <= place < SIZE for place in (startX, startY, endX, endY)):
            return super().findPathNextStep(world, startX, startY, endX, endY)
        route = _route(world.tiles, startX * SIZE + startY, endX * SIZE + endY)
        return (True, *divmod(route[-1], SIZE), len(route) + 1) if route else (False, -1, -1, -1)


def _route(tiles: dict[int, Tile], start: int, end: int) -> list[int]:
    """The tiles to enter, last first. Empty if there is no way, or no need, to go."""
    if _cost(tiles[end]) == _BLOCKED:
        return []
    end_x, end_y = divmod(end, SIZE)
    spent, done = {start: 0}, set()
    came_from: dict[int, int] = {}
    frontier, pushed = [(0, 0, start)], 0
    while frontier:
        here = heapq.heappop(frontier)[2]
        if here == end:
            route = []
            while here != start:
                route.append(here)
                here = came_from[here]
            return route
        if here in done:
            continue
        done.add(here)
        for there, x, y in _NEIGHBOURS[here]:
            if there in done or (cost := _cost(tiles[there])) == _BLOCKED:
                continue
            cost += spent[here]
            if there not in spent or cost < spent[there]:
                spent[there], came_from[there] = cost, here
                pushed += 1
                heapq.heappush(frontier, (cost + abs(x - end_x) + abs(y - end_y), pushed, there))
    return []


def _cost(tile: Tile) -> int:
    known: int | None = tile.memo.get("cost")
    if known is not None:
        return known
    cost = _OPEN
    for thing in tile.objects():
        if not thing.attributes["isPassable"]:
            cost = _DOOR if thing.attributes["isPassage"] else _BLOCKED
            break
    if cost != _BLOCKED and tile.layers[_AGENTS]:
        cost += _CROWDED
    if tile.asleep:
        tile.memo["cost"] = cost
    return cost
