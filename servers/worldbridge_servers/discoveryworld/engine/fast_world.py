"""The engine's `World`, ticking only the tiles on which something can happen.

A stock tick visits 1,100 to 1,400 objects, nearly all of them scenery, and then saves them all.
Here a tile falls asleep once ticking it again would change nothing, and wakes when any list of
objects on it changes. Tiles that are awake tick in the engine's own order.

Nine objects in ten are grass that nobody goes near. A tile and its grass are made when they are
first looked at, as the engine would have left them by then.
"""

import functools
import heapq
import sys
from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any, TypeVar

from discoveryworld.buildings.terrain import mkGrassFill
from discoveryworld.Layer import Layer
from discoveryworld.World import World

from worldbridge_servers.discoveryworld.engine.fast_objects import (
    FastObjectMaker,
    Uuids,
    copy_of_grass,
    nth_uuid,
)
from worldbridge_servers.discoveryworld.engine.isolation import Isolation, replaced

_T = TypeVar("_T")
SIZE = 32
_LAYERS = tuple(Layer)

# Classes of discoveryworld 0.0.2 whose `tick`, run again on an undisturbed tile, changes nothing.
# Any class that is not named here is ticked as the engine ticks it.
_IDLE_TICKS = frozenset(
    """
    Object AncientArtifact ArtifactBronzeChisel ArtifactIronTongs ArtifactStoneHammer Bed
    BottleCleaningDevice CaveFloor CaveWall ColoredFlower ColoredKey ColoredMushroom Densitometer
    Dirt Fence Flag Floor FlowerPot GeneratorSideLeft GeneratorSideRight Grass Microscope Mushroom
    MushroomDirectlyPoisonousRandom NPKMeter PHMeter PaintBucket Path PetriDish PlantGeneric
    PlantRandomSmall PlantTreeBig Pot ProteomicsMeter QuantumCrystal RadiationMeter
    RadioCarbonMeter RadioisotopeMeter Sampler SandPath Shovel Sign SignVillage SoilNutrientMeter
    SoilTile Spectrometer Statue StatueAnimal Table TableBedside Thermometer Wall
    """.split()  # noqa: SIM905
)
# A rocket is renamed from afar, by the launch terminal.
_NEVER_IDLE = frozenset(["Rocket"])
_COVERS_GRASS = frozenset(["path", "floor", "cave floor", "soil", "cave wall"])


@functools.cache
def _has_idle_tick(kind: Any) -> bool:
    owner = kind.tick.__qualname__.partition(".")[0]
    return owner in _IDLE_TICKS and kind.__name__ not in _NEVER_IDLE


class _Watched(list[Any]):
    """A layer or a container's contents, which wakes its tile when it changes."""

    __slots__ = ("tile",)
    tile: "Tile"

    def append(self, thing: Any) -> None:
        list.append(self, thing)
        self.tile.wake()

    def insert(self, index: Any, thing: Any) -> None:
        list.insert(self, index, thing)
        self.tile.wake()

    def remove(self, thing: Any) -> None:
        list.remove(self, thing)
        self.tile.wake()


class Tile:
    __slots__ = ("asleep", "index", "layers", "memo", "settled", "world")

    def __init__(self, world: "FastWorld", index: int) -> None:
        self.world = world
        self.index = index
        self.layers = (_Watched(), _Watched(), _Watched(), _Watched(), _Watched(), _Watched())
        for layer in self.layers:
            layer.tile = self
        self.asleep = True
        self.settled: list[Any] | None = None
        """`objects()` as of the last tick, or None if they have changed since."""
        self.memo: dict[str, Any] = {}
        """What others have worked out about this tile while it sleeps."""

    def objects(self) -> list[Any]:
        """Everything here, top layer first, each thing followed by its contents."""
        if self.settled is not None:
            return self.settled
        found = []
        for layer in reversed(self.layers):
            for thing in layer:
                found.append(thing)
                if thing.contents:
                    found += thing.getAllContainedObjectsRecursive()
        return found

    def wake(self) -> None:
        world = self.world
        self.settled = None
        world.changed.add(self.index)
        if self.asleep:
            self.asleep = False
            self.memo = {}
            world.awake.add(self.index)
            if self.index > world.ticking:
                heapq.heappush(world.queue, self.index)

    def settle(self) -> None:
        objects = self.settled = self.objects()
        for thing in objects:
            if type(thing.contents) is list:
                thing.contents = _Watched(thing.contents)
            thing.contents.tile = self

    def sleep_if_idle(self) -> None:
        if _all_idle(self.objects()):
            self.asleep = True
            self.world.awake.remove(self.index)
            # As the engine would leave them, should the tile be woken in the middle of a tick.
            for thing in self.objects():
                thing.tickCompleted = False


class _OnDemand(dict[int, _T]):
    """Stands in for a list whose items are made when they are first read."""

    __slots__ = ("_make",)

    def __init__(self, make: Callable[[int], _T]) -> None:
        self._make = make

    def __missing__(self, index: int) -> _T:
        made = self[index] = self._make(index)
        return made


class FastWorld(World):  # type: ignore[misc]
    def __init__(self, isolation: Isolation, *files: Any) -> None:
        self.tiles: dict[int, Tile] = _OnDemand(self._make_tile)
        self.awake: set[int] = set()
        self.changed: set[int] = set()
        self.queue: list[int] = []
        self.ticking = SIZE * SIZE
        self._drowsy: set[int] = set()
        self._in_order: list[Tile] = []
        self._isolation = isolation
        self._first_grass: int | None = None
        faster = {"ObjectMaker": FastObjectMaker, "UUIDGenerator": Uuids}
        with replaced(vars(sys.modules[World.__module__]), faster):
            super().__init__(*files)
        self.grid = [_OnDemand(functools.partial(self._make_cell, x)) for x in range(SIZE)]

    def mkBlankGridTile(self) -> None:
        return None

    def promise_grass(self) -> None:
        """Make one grass to copy, and set aside the UUIDs and seeds that the rest would take."""
        self._first_grass = self.uuidGenerator.drawn
        grass = self.createObject("Grass")
        grass.tick()
        grass.resetTick()
        self._grass = grass
        self.uuidGenerator.drawn += SIZE * SIZE - 1
        self._isolation.skip_generators(SIZE * SIZE - 1)

    def make_grass(self, uuid: int) -> None:
        """Make the tile whose grass has this UUID, if there is one."""
        if self._first_grass is not None and uuid in _lawn(self._first_grass):
            self.tiles[_lawn(self._first_grass)[uuid]]

    def _make_cell(self, x: int, y: int) -> dict[str, Any]:
        tile = self.tiles[x * SIZE + range(SIZE)[y]]
        return {"layers": dict(zip(_LAYERS, tile.layers, strict=True))}

    def _make_tile(self, index: int) -> Tile:
        tile = Tile(self, index)
        if self._first_grass is not None:
            grass = copy_of_grass(self._grass)
            grass.uuid = nth_uuid(self._first_grass + _in_rows(index))
            grass.attributes["gridX"], grass.attributes["gridY"] = divmod(index, SIZE)
            list.append(tile.layers[0], grass)
        tile.settle()
        return tile

    def wake_at(self, x: int, y: int) -> None:
        if 0 <= x < SIZE and 0 <= y < SIZE:
            self.tiles[x * SIZE + y].wake()

    def tick(self) -> None:
        # A tile that changed before this tick, and does not during it, has caught up by its end.
        self._settle()
        self._tick_objects()
        self.taskScorer.updateTick()
        self._refresh_sprites()
        for signal in self.discoveryFeed.getSignalsFromPosts(curStep=self.step):
            for agent in self.agents:
                agent.addState(signal)
        for index in self._drowsy - self.changed:
            self.tiles[index].sleep_if_idle()
        self._drowsy.clear()
        self.step += 1

    def _settle(self) -> None:
        for index in self.changed:
            self.tiles[index].settle()
        self._drowsy, self.changed = self.changed, set()

    def _tick_objects(self) -> None:
        tiles = self.tiles
        queue = self.queue = sorted(self.awake)
        for index in queue:
            for layer in tiles[index].layers:
                for thing in layer:
                    thing.resetTick()
        try:
            while queue:
                self.ticking = heapq.heappop(queue)
                for layer in tiles[self.ticking].layers:
                    for thing in layer:
                        thing.tick()
        finally:
            self.ticking = SIZE * SIZE

    def _refresh_sprites(self) -> None:
        """The one effect of saving history: some things take their name when they are drawn."""
        for index in sorted(self.awake):
            for thing in self.tiles[index].objects():
                if thing.needsSpriteNameUpdate:
                    thing.getSpriteName()

    def getObjectsAt(
        self,
        x: int,
        y: int,
        respectContainerStatus: bool = False,
        includeParts: bool = False,
        excludeObjectsOnAgents: bool = False,
        respectObscuringLowerLayers: bool = False,
        includeContents: bool = True,
    ) -> list[Any]:
        if not (0 <= x < SIZE and 0 <= y < SIZE):
            return []
        tile = self.tiles[x * SIZE + y]
        if includeParts or not includeContents:
            return super().getObjectsAt(  # type: ignore[no-any-return]
                x,
                y,
                respectContainerStatus,
                includeParts,
                excludeObjectsOnAgents,
                respectObscuringLowerLayers,
                includeContents,
            )
        if not (respectContainerStatus or excludeObjectsOnAgents or respectObscuringLowerLayers):
            return tile.objects().copy()
        found = []
        for layer in reversed(tile.layers):
            if not layer:
                continue
            for thing in layer:
                found.append(thing)
                if thing.contents and not (excludeObjectsOnAgents and thing.attributes["isAgent"]):
                    found += thing.getAllContainedObjectsRecursive(respectContainerStatus)
            if respectObscuringLowerLayers:
                for thing in found:
                    if thing.attributes["obscuresObjectsBelow"]:
                        return found
        return found

    def getAllWorldObjects(self) -> list[Any]:
        """Without the grass that is not yet made, which only a teleport could be looking for."""
        tiles = self.tiles
        if len(self._in_order) != len(tiles):
            self._in_order = [tiles[index] for index in sorted(tiles)]
        return list(chain.from_iterable([t.settled or t.objects() for t in self._in_order]))

    def initialFilter(self) -> None:
        for tile in list(self.tiles.values()):
            things = tile.objects()
            if any(thing.type in _COVERS_GRASS for thing in things):
                for thing in things:
                    if thing.type == "grass":
                        self.removeObject(thing)


@functools.cache
def _lawn(first: int) -> dict[int, int]:
    """The tile of each UUID in a lawn that began with the UUID numbered `first`."""
    return {nth_uuid(first + _in_rows(index)): index for index in range(SIZE * SIZE)}


def _in_rows(index: int) -> int:
    """Tiles are numbered column by column, and grass is laid row by row."""
    x, y = divmod(index, SIZE)
    return y * SIZE + x


def _fill_with_grass(world: Any) -> None:
    if isinstance(world, FastWorld) and not world.tiles:
        world.promise_grass()
    else:
        mkGrassFill(world)


for _name, _module in sys.modules.copy().items():
    if _name.startswith("discoveryworld.scenarios.") and hasattr(_module, "mkGrassFill"):
        vars(_module)["mkGrassFill"] = _fill_with_grass


def _all_idle(things: Iterable[Any]) -> bool:
    for thing in things:
        attributes = thing.attributes
        if (
            not _has_idle_tick(thing.__class__)
            or thing.firstInit
            or attributes["hasHole"]  # A hole swallows whatever lies on its tile.
            or attributes["isOpenable"]
            or (thing.parts and not _all_idle(thing.parts))
        ):
            return False
    return True
