"""An OpenStreetMap file, read in passes that hold little of it in memory.

Each pass takes one kind of object, so their order in the file does not matter.
"""

import os
from array import array
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from xml.parsers import expat

import numpy as np
import osmium
from osmium.filter import KeyFilter, TagFilter

from tadoru.arrays import Flags, Floats, Ints, offsets_of, row_numbers
from tadoru.errors import InputError
from tadoru.files.members import on_disk, reporting_damage
from tadoru.files.text import MEBIBYTE
from tadoru.roads.network.osm.profiles import CLASSES, FERRY

LIMIT_GIB = 8
MOST_WAY_NODES = 20_000_000

_UNITS_PER_DEGREE = 1e7
_BATCH = 1 << 19  # nodes, which take 8 MiB
_LEAST_INDEXED_BYTES = MEBIBYTE // 4  # a smaller file is read before an index can be set up
_RECORD = np.dtype([("id", np.int64), ("xy", np.int32, 2)])  # of libosmium's sparse index files
_ROADS = (*(("highway", name) for name in CLASSES), ("route", FERRY))
_MARKS = ("highway", "barrier", "crossing")
_FORMATS = {".pbf": "pbf", ".gz": "osm.gz", ".bz2": "osm.bz2"}

Choose = Callable[[Ints, Floats], Flags]  # given nodes' ids, and their longitudes and latitudes


class Nodes(NamedTuple):
    ids: Ints  # sorted
    points: Floats
    tags: dict[int, dict[str, str]]  # of those that may be signals or barriers


class Way(NamedTuple):
    id: int
    nodes: list[int]
    tags: dict[str, str]


class Relation(NamedTuple):
    members: list[tuple[str, str, int]]  # role, type (n, w or r) and id
    tags: dict[str, str]


@contextmanager
def opened(path: Path) -> Iterator[Extract]:
    with ExitStack() as stack:
        yield Extract(path, stack)


def among(ids: Ints, known: Ints) -> Flags:
    """Whether each id is one of the `known`, which are sorted."""
    if not len(known):
        return np.zeros(ids.shape, bool)
    found: Flags = known.take(known.searchsorted(ids), mode="clip") == ids
    return found


class Extract:
    """Made by `opened`.

    pyosmium's filters by id are of no use here: for a city's scattered ids they take 1.6 GB.
    """

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self.path, self._stack = path, stack
        self._has_new_nodes = False  # an editor's, whose ids are negative; the ways tell
        with self._reporting_damage():
            self._size = path.stat().st_size
            if not path.is_file():
                raise InputError(f"{path} must be an ordinary file, as it is read several times")
            if not self._size:
                raise InputError(f"{path} is empty")
            if self._size > LIMIT_GIB * 1024 * MEBIBYTE:
                raise InputError(
                    f"{path} is over the limit of {LIMIT_GIB} GiB; take a smaller extract"
                )
            # In full, or libosmium would take a name that starts with "http:" for an address.
            self._file = osmium.io.File(path.resolve(), _FORMATS.get(path.suffix.lower(), "osm"))
            with osmium.io.Reader(self._file, osmium.osm.NOTHING) as reader:
                header = reader.header()
            endings = {ending.lower() for ending in path.suffixes[-2:]}
            if header.has_multiple_object_versions or endings & {".osh", ".osc"}:
                raise self._history_error()
            is_edited = "JOSM" in header.get("generator") and ".pbf" not in endings
            self._deleted = _deleted_in(path) if is_edited else set()

    def nodes(self, choose: Choose, *, tagged: bool = False) -> Nodes:
        """Call `ways` or `list_ways` first."""
        tags: dict[int, dict[str, str]] = {}
        marked: list[tuple[int, dict[str, str]]] = []
        parts = [np.empty(0, _RECORD)]
        for batch in self._node_batches(marked.append if tagged else None):
            points = batch["xy"] / _UNITS_PER_DEGREE
            is_placed = (abs(points[:, 0]) <= 180) & (abs(points[:, 1]) <= 90)
            parts.append(batch[choose(batch["id"], points) & is_placed])
            is_kept = np.isin([number for number, _ in marked], parts[-1]["id"])
            tags.update(node for node, kept in zip(marked, is_kept, strict=True) if kept)
            marked.clear()
        records = np.concatenate(parts)
        ids, first = np.unique(records["id"], return_index=True)
        return Nodes(ids, records["xy"][first] / _UNITS_PER_DEGREE, tags)

    def ways(self, ids: set[int] | None = None) -> Iterator[Way]:
        """The roads, paths and ferries; or those of them that have these ids."""
        versions: dict[int, int] = {}
        points = 0
        for way in self._objects(osmium.osm.WAY, TagFilter(*_ROADS)):
            number = way.id
            if (ids is not None and number not in ids) or ("way", number) in self._deleted:
                continue
            if versions.get(number, way.version) != way.version or not way.visible:
                raise self._history_error()
            if number not in versions:
                versions[number] = way.version
                if (points := points + len(way.nodes)) > MOST_WAY_NODES:
                    raise InputError(
                        f"{self.path}: the roads to be read have over {MOST_WAY_NODES:,} points, "
                        "which is the limit; take a smaller area"
                    )
                with self._reporting_damage():
                    found = Way(number, [node.ref for node in way.nodes], dict(way.tags))
                self._has_new_nodes |= min(found.nodes, default=0) < 0
                yield found

    def list_ways(self) -> None:
        """Note every road's nodes in scratch files, for `ways_through`."""
        ways = self._objects(osmium.osm.WAY, TagFilter(*_ROADS))
        for batch in count():
            ids, counts, refs = array("q"), array("q"), array("q")
            for way in islice(ways, _BATCH // 10):
                ids.append(way.id)
                counts.append(len(nodes := [node.ref for node in way.nodes]))
                refs.extend(nodes)
            if not ids:
                return
            self._has_new_nodes |= bool((np.asarray(refs) < 0).any())
            np.savez(self._scratch / f"ways{batch}.npz", ids, counts, refs)

    def ways_through(self, nodes: Ints) -> set[int]:
        """The ids of the listed ways that have any of these nodes, which are sorted."""
        found: set[int] = set()
        for file in self._scratch.glob("ways*.npz"):
            with np.load(file) as batch:
                ids, counts, refs = batch.values()
            found.update(ids[row_numbers(offsets_of(counts))[among(refs, nodes)]].tolist())
        return found

    def restrictions(self, ways: set[int]) -> Iterator[Relation]:
        """Those that have any of these ways as a member."""
        for relation in self._objects(osmium.osm.RELATION, KeyFilter("type")):
            with self._reporting_damage():
                is_restriction = relation.tags["type"].startswith("restriction")
                if not is_restriction or ("relation", relation.id) in self._deleted:
                    continue
                members = [(member.role, member.type, member.ref) for member in relation.members]
                if any(kind == "w" and number in ways for _, kind, number in members):
                    yield Relation(members, dict(relation.tags))

    def _node_batches(self, note: Callable[[Any], None] | None) -> Iterator[Any]:
        """Records of every node. Any that may be a signal or barrier is first given to `note`."""
        if self._size < _LEAST_INDEXED_BYTES or self._has_new_nodes:  # which no index can hold
            nodes = self._objects(osmium.osm.NODE)
            while records := [self._record(node, note) for node in islice(nodes, _BATCH // 8)]:
                yield np.array(records, _RECORD)
            return
        # No filter goes by place, so libosmium lists the nodes in an index, which NumPy empties.
        locating = osmium.NodeLocationsForWays(self._index)
        for node in self._objects(osmium.osm.NODE, locating, KeyFilter(*_MARKS)):
            if note:
                self._record(node, note)
            if self._index.used_memory() >= _BATCH * _RECORD.itemsize:
                yield from self._drained()
        yield from self._drained()

    def _record(self, node: Any, note: Callable[[Any], None] | None) -> tuple[int, tuple[int, int]]:
        if note and any(key in node.tags for key in _MARKS):
            with self._reporting_damage():
                note((node.id, dict(node.tags)))
        return node.id, (node.location.x, node.location.y)

    def _drained(self) -> Iterator[Any]:
        total = self._index.used_memory() // _RECORD.itemsize
        with (self._scratch / "nodes").open("rb") as stream:
            for done in range(0, total, _BATCH):
                yield np.fromfile(stream, _RECORD, min(_BATCH, total - done))
        self._index.clear()

    @cached_property
    def _index(self) -> Any:
        file = self._scratch / "nodes"
        self._stack.callback(self._drop_index, file)
        return osmium.index.create_map(f"sparse_file_array,{file}")

    def _drop_index(self, file: Path) -> None:
        """libosmium never closes the file, so deleting it would free no space."""
        self.__dict__.pop("_index", None)
        if os.name == "posix" and file.exists():
            os.truncate(file, 0)

    @cached_property
    def _scratch(self) -> Path:
        return Path(self._stack.enter_context(TemporaryDirectory(ignore_cleanup_errors=True)))

    def _objects(self, kind: Any, *handlers: Any) -> Iterator[Any]:
        with self._reporting_damage(), osmium.io.Reader(self._file, kind) as reader:
            yield from osmium.OsmFileIterator(reader, *handlers)

    @contextmanager
    def _reporting_damage(self) -> Iterator[None]:
        try:
            with reporting_damage(str(self.path), "OpenStreetMap data"):
                yield
        except (UnicodeError, expat.ExpatError, osmium.InvalidLocationError) as error:
            raise InputError(f"cannot read {self.path} as OpenStreetMap data: {error}") from None

    def _history_error(self) -> InputError:
        return InputError(
            f"{self.path} holds OpenStreetMap's history or changes, and not the map at one time; "
            "use an ordinary extract"
        )


def _deleted_in(path: Path) -> set[tuple[str, int]]:
    """JOSM keeps what its user has deleted, under a mark that libosmium does not read."""
    deleted = set()

    def note(kind: str, attributes: dict[str, str]) -> None:
        if attributes.get("action") == "delete":
            deleted.add((kind, int(attributes["id"])))

    parser = expat.ParserCreate()
    parser.StartElementHandler = note
    with on_disk(path).opened("OpenStreetMap data") as stream:
        parser.ParseFile(stream)
    return deleted
