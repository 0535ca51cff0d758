"""The body of a PLY file: runs of records, each of numbers and counted lists."""

import struct
from array import array
from typing import NamedTuple

import numpy as np

from pointdg.data.readers.lines import counted_lists, rows_by_length
from pointdg.data.readers.shape import check_complete

GEOMETRY = {"vertex": ("x", "y", "z"), "face": ("vertex_indices",), "tristrips": ("vertex_indices",)}

# By element and property: one array of numbers, or an array of lists for each length.
Values = dict[tuple[str, str], list[np.ndarray]]


class Property(NamedTuple):
    name: str
    kind: np.dtype
    length_kind: np.dtype | None = None


class Element(NamedTuple):
    name: str
    count: int  # type: ignore[assignment]
    properties: list[Property]

    def geometry(self) -> dict[int, Property]:
        return {index: each for index, each in enumerate(self.properties) if each.name in GEOMETRY.get(self.name, ())}


def read_lines(lines: list[str], elements: list[Element]) -> Values:
    """Numbers are float64 whatever the header says, or georeferenced coordinates would lose digits."""
    check_complete(len(lines), sum(element.count for element in elements), "vertices and faces")
    values: Values = {}
    start = 0
    for element in elements:
        records, wanted = lines[start : start + element.count], element.geometry()
        start += element.count
        if element.name == "vertex":
            if all(each.length_kind is None for each in element.properties):
                check_complete(
                    min(len(records[-1].split()), len(element.properties)), len(element.properties), "values"
                )
            first = min(wanted)
            records = _without(element.properties[:first], records)
            table = np.loadtxt(records, usecols=[index - first for index in wanted], ndmin=2, comments=None)
            values |= {("vertex", each.name): [column] for each, column in zip(wanted.values(), table.T, strict=True)}
        else:
            for index, each in wanted.items():
                values[element.name, each.name] = counted_lists(_without(element.properties[:index], records))
    return values


def _without(leading: list[Property], records: list[str]) -> list[str]:
    def rest(words: list[str]) -> str:
        start = 0
        for each in leading:
            start += 1 if each.length_kind is None else 1 + int(words[start])
        return " ".join(words[start:])

    return [rest(record.split()) for record in records] if leading else records


def read_binary(data: bytes, start: int, elements: list[Element]) -> Values:
    values: Values = {}
    for element in elements:
        columns, start = _equal_records(data, start, element) or _unequal_records(data, start, element)
        values |= {(element.name, each.name): columns[index] for index, each in element.geometry().items()}
    if data[start:].strip(b"\0\t\n\r "):
        check_complete(len(data), start, "bytes")
    return values


def _equal_records(data: bytes, start: int, element: Element) -> tuple[dict[int, list[np.ndarray]], int] | None:
    """The element's columns and its end, if every record's lists are as long as the first's."""
    [lengths] = _lengths(data, start, element.properties, 1).tolist()
    fields: list[tuple] = []
    for index, (each, length) in enumerate(zip(element.properties, lengths, strict=True)):
        if each.length_kind is None:
            fields.append((str(index), each.kind))
        else:
            fields += [(f"length {index}", each.length_kind), (str(index), each.kind, (length,))]
    record = np.dtype(fields)
    records = np.frombuffer(data, record, min(element.count, (len(data) - start) // record.itemsize), start)
    if any((records[name] != records[name][:1]).any() for name, *_ in fields if name.startswith("length")):
        return None
    if len(records) < element.count and len(fields) > len(lengths):
        return None
    check_complete(len(records), element.count, "points" if element.name == "vertex" else f"{element.name} elements")
    return {index: [records[str(index)]] for index in element.geometry()}, start + records.nbytes


def _unequal_records(data: bytes, start: int, element: Element) -> tuple[dict[int, list[np.ndarray]], int]:
    lengths = _lengths(data, start, element.properties, element.count)
    sizes = lengths * [each.kind.itemsize for each in element.properties]
    prefixes = [0 if each.length_kind is None else each.length_kind.itemsize for each in element.properties]
    ends = start + np.cumsum(sizes + prefixes).reshape(sizes.shape)
    check_complete(min(len(data), ends[-1, -1]), ends[-1, -1], "bytes")
    columns = {}
    for index, each in element.geometry().items():
        starts = ends[:, index] - sizes[:, index]
        lists = [_gather(data, starts[rows], each.kind, length) for length, rows in rows_by_length(lengths[:, index])]
        columns[index] = [lists[0][:, 0]] if each.length_kind is None else lists
    return columns, int(ends[-1, -1])


def _lengths(data: bytes, position: int, properties: list[Property], records: int) -> np.ndarray:
    """How many numbers each property has in each record."""
    lists, steps, gap = [], [], 0
    for index, (_, kind, length_kind) in enumerate(properties):
        if length_kind is None:
            gap += kind.itemsize
        else:
            # As unsigned, so that a damaged length runs off the end instead of backwards.
            code = length_kind.str[0].replace("|", "<") + {1: "B", 2: "H", 4: "I", 8: "Q"}[length_kind.itemsize]
            lists.append(index)
            steps.append((gap, struct.Struct(code).unpack_from, length_kind.itemsize, kind.itemsize))
            gap = 0
    found = array("q")
    for _ in range(records):
        for before, unpack, prefix, size in steps:
            [length] = unpack(data, position + before)
            found.append(length)
            position += before + prefix + length * size
        position += gap
    lengths = np.ones((records, len(properties)), np.int64)
    lengths[:, lists] = np.reshape(found, (records, len(lists)))
    return lengths


def _gather(data: bytes, starts: np.ndarray, kind: np.dtype, length: int) -> np.ndarray:
    at_every_byte: np.ndarray = np.ndarray(
        (len(data) - length * kind.itemsize + 1, length), kind, data, strides=(1, kind.itemsize)
    )
    return at_every_byte[starts]
