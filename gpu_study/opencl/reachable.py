"""Finds the OpenCL objects that a study's function works with, in what it refers to."""

import gc
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import pyopencl as cl

from .device import Device
from .launching import Launch

MOST_OBJECTS = 50_000
PLAIN = {int, float, str, bytes, bool, type(None)}
# A device leads to everything, and the others to the whole program.
DEAD_ENDS = (Device, ModuleType, type, cl.MemoryObjectHolder, cl.Kernel)


def reachable(start: object, kind: type | tuple[type, ...]) -> Iterator[Any]:
    """The objects of a kind in a function's closure, defaults and globals, and so on from there."""
    seen, waiting = {id(start): start}, [start]
    while waiting and len(seen) < MOST_OBJECTS:
        thing = waiting.pop()
        if isinstance(thing, kind):
            yield thing
            continue
        for other in referred_to(thing):
            if type(other) not in PLAIN and id(other) not in seen:
                seen[id(other)] = other
                waiting.append(other)


def referred_to(thing: object) -> list[Any]:
    if isinstance(thing, DEAD_ENDS):
        return []
    if isinstance(thing, Launch):
        return [thing.queue, thing.kernel]
    if isinstance(thing, FunctionType):
        used = [thing.__globals__.get(name) for name in names_in(thing.__code__)]
        return [thing.__closure__, thing.__defaults__, thing.__kwdefaults__, *used]
    return gc.get_referents(thing)


def names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in(constant)


def queues_used_by(start: object) -> list[cl.CommandQueue]:
    return list(reachable(start, cl.CommandQueue))


def has_kernels(start: object) -> bool:
    return any(reachable(start, cl.Kernel))


def uses_opencl(start: object) -> bool:
    return any(reachable(start, (Device, cl.CommandQueue, cl.MemoryObjectHolder)))
