"""Stands between the loader and a CPU runtime: answers as a card, refuses as it, and keeps a log.

It lies below pyopencl, so the product runs unchanged, in its own worker.
"""

import ctypes
import json
import os
from ctypes import CFUNCTYPE, byref, c_int, c_size_t, c_uint, c_uint64, c_void_p
from enum import IntEnum
from functools import cache
from inspect import signature
from itertools import count, takewhile
from math import prod

import pyopencl as cl

from .descriptions import CARDS, OUT_OF_ORDER, text, uint, ulong

CARD = CARDS[os.environ["CARD"]]
ANSWERS = CARD.answers()
LAYER = ctypes.CDLL(os.environ["OPENCL_LAYERS"])
DRIVER_CALLS = ctypes.POINTER(c_void_p).in_dll(LAYER, "driver_calls")
OWN_CALLS = (c_void_p * 256).in_dll(LAYER, "own_calls")
STATUS = cl.status_code
QUEUE_FAMILY, QUEUE_INDEX = 0x418C, 0x418D
VENDORS_QUERIES = range(0x4000, 0x5000)
# A CPU cannot build PTX. Without it the kernels compute nothing, but every one is still asked for.
WITHOUT_PTX = (
    "#define __asm__ asm\n#define asm(...)\n#define volatile(...)\nconstant int asm = 0;\n"
)
# Intel's CPU runtime lacks the pipe functions of sub-groups, and miscompiles those of work-groups
# inside a loop. So one work-item acts for its team.
TEAM_PIPE_FUNCTIONS = "".join(
    f"""
#define {team}_reserve_{way}_pipe(p, n) ({{ reserve_id_t id_; ulong *bits_ = (ulong *)&id_; \\
    if (!{lane}) id_ = reserve_{way}_pipe(p, n); *bits_ = {team}_broadcast(*bits_, 0); id_; }})
#define {team}_commit_{way}_pipe(p, id) \\
    ({team}_barrier(CLK_GLOBAL_MEM_FENCE), {lane} ? (void)0 : commit_{way}_pipe(p, id))
"""
    for team, lane in (("work_group", "get_local_id(0)"), ("sub_group", "get_sub_group_local_id()"))
    for way in ("read", "write")
)
PRELUDE = {"gfx": TEAM_PIPE_FUNCTIONS, "sm_": WITHOUT_PTX}.get(CARD.target[:3], "")

kept, contexts, tiles, sources, last_queues = [], [], set(), {}, {}


class Call(IntEnum):
    """Places in the dispatch table of cl_icd.h."""

    PLATFORM_INFO = 1
    DEVICE_INFO = 3
    CREATE_CONTEXT = 4
    RETAIN_CONTEXT = 6
    CONTEXT_INFO = 8
    CREATE_BUFFER = 14
    CREATE_PROGRAM = 26
    BUILD_PROGRAM = 30
    KERNEL_INFO = 39
    KERNEL_LIMITS = 40
    EVENT_INFO = 42
    FLUSH = 46
    LAUNCH = 59
    CREATE_SUB_DEVICES = 93
    MARKER = 105
    EXTENSION_FUNCTION = 107
    CREATE_QUEUE = 123
    CREATE_PIPE = 124


class Refused(Exception):
    pass


def driver(place, *arguments, returns=c_int):
    """Call an entry of the dispatch table. Every argument fits a register."""
    return CFUNCTYPE(returns, *[c_void_p] * len(arguments))(DRIVER_CALLS[place])(*arguments)


def replaces(place, makes_object=False):
    """The function gets the driver's own call first. Its annotations mark 32-bit arguments."""

    def install(function):
        _, *parameters = signature(function).parameters.values()
        kinds = [c_uint if one.annotation is c_uint else c_uint64 for one in parameters]
        returns = c_void_p if makes_object else c_int

        def call(*arguments):
            try:
                return function(lambda *given: driver(place, *given, returns=returns), *arguments)
            except Refused as refusal:
                (status,) = refusal.args
                log("refused", call=function.__name__, status=STATUS.to_string(status))
                if makes_object:
                    put(arguments[-1], c_int(status))
                return None if makes_object else status

        kept.append(CFUNCTYPE(returns, *kinds)(call))
        OWN_CALLS[place] = ctypes.cast(kept[-1], c_void_p)

    return install


def log(kind, **facts):
    write_once(json.dumps({"kind": kind, **facts}))


@cache
def write_once(line):
    with open(os.environ["CARD_LOG"], "a") as file:
        file.write(line + "\n")


def put(address, value):
    if address:
        ctypes.memmove(address, bytes(value), len(bytes(value)))


def answer(value, address, size_address):
    put(address, value)
    put(size_address, ulong(len(value)))
    return STATUS.SUCCESS


def words_at(address, length):
    return list((c_uint64 * length).from_address(address)) if address else []


def asked(place, thing, key):
    value = ctypes.create_string_buffer(256)
    driver(place, thing, key, len(value), value, None)
    return value.raw


@replaces(Call.PLATFORM_INFO)
def platform_info(real, platform, key: c_uint, size, value, size_out):
    if key == cl.platform_info.NAME:
        return answer(text(CARD.platform), value, size_out)
    return real(platform, key, size, value, size_out)


@replaces(Call.DEVICE_INFO)
def device_info(real, device, key: c_uint, size, value, size_out):
    if device in tiles and key == cl.device_info.PARTITION_PROPERTIES:
        return answer(ulong(0), value, size_out)
    if key in ANSWERS:
        return answer(ANSWERS[key], value, size_out)
    if key in VENDORS_QUERIES:
        return STATUS.INVALID_VALUE
    return real(device, key, size, value, size_out)


@replaces(Call.CREATE_SUB_DEVICES)
def create_sub_devices(real, device, properties, room: c_uint, made, count_out):
    """A core of the CPU stands for each tile."""
    if CARD.tiles == 1:
        raise Refused(STATUS.INVALID_VALUE)
    by_counts = ulong(cl.device_partition_property.BY_COUNTS, *[1] * CARD.tiles, 0, 0)
    status = real(device, by_counts, room, made, count_out)
    tiles.update(words_at(made, CARD.tiles))
    return status


@replaces(Call.CREATE_CONTEXT, makes_object=True)
def create_context(real, properties, devices_count: c_uint, devices, notify, data, status):
    """We hold each context too, so its count of holders tells whether the program still does."""
    holders = [
        asked(Call.CONTEXT_INFO, one, cl.context_info.REFERENCE_COUNT)[0] for one in contexts
    ]
    if CARD.exclusive and max(holders, default=1) > 1:
        raise Refused(STATUS.INVALID_DEVICE)
    contexts.append(real(properties, devices_count, devices, notify, data, status))
    driver(Call.RETAIN_CONTEXT, contexts[-1])
    return contexts[-1]


@replaces(Call.CREATE_QUEUE, makes_object=True)
def create_queue(real, context, device, properties, status):
    listed = (words_at(properties + 16 * pair, 2) for pair in count()) if properties else ()
    wanted = dict(takewhile(lambda pair: pair[0], listed))
    flags = wanted.get(cl.queue_properties.PROPERTIES, 0)
    if flags & OUT_OF_ORDER and not CARD.out_of_order:
        raise Refused(STATUS.INVALID_QUEUE_PROPERTIES)
    if (QUEUE_FAMILY in wanted) != (QUEUE_INDEX in wanted):
        raise Refused(STATUS.INVALID_QUEUE_PROPERTIES)
    if QUEUE_FAMILY in wanted:
        tile = device if device in tiles else None
        log("engine", tile=tile, family=wanted[QUEUE_FAMILY], index=wanted[QUEUE_INDEX])
    return real(context, device, ulong(cl.queue_properties.PROPERTIES, flags, 0), status)


@replaces(Call.CREATE_BUFFER, makes_object=True)
def create_buffer(real, context, flags, size, host, status):
    if size > CARD.max_allocation:
        raise Refused(STATUS.INVALID_BUFFER_SIZE)
    return real(context, flags, size, host, status)


@CFUNCTYPE(c_void_p, *[c_uint64] * 6)
def create_nvidias_buffer(context, flags, location, size, host, status):
    return driver(Call.CREATE_BUFFER, context, flags, size, host, status, returns=c_void_p)


@replaces(Call.EXTENSION_FUNCTION, makes_object=True)
def extension_function(real, platform, name):
    is_offered = ctypes.string_at(name) == b"clCreateBufferNV" and "_nv_" in CARD.extensions
    return ctypes.cast(create_nvidias_buffer, c_void_p).value if is_offered else None


@replaces(Call.CREATE_PIPE, makes_object=True)
def create_pipe(real, context, flags, packet_size: c_uint, packets: c_uint, properties, status):
    if not CARD.pipes:
        raise Refused(STATUS.INVALID_OPERATION)
    if flags.bit_count() > 1:
        raise Refused(STATUS.INVALID_VALUE)
    return real(context, flags, packet_size, packets, properties, status)


@replaces(Call.CREATE_PROGRAM, makes_object=True)
def create_program(real, context, parts: c_uint, strings, lengths, status):
    sizes = words_at(lengths, parts) or [0] * parts
    pieces = zip(words_at(strings, parts), sizes, strict=True)
    source = b"".join(ctypes.string_at(start, size or -1) for start, size in pieces)
    for_cpu = PRELUDE.encode() + source
    program = real(context, 1, byref(ctypes.c_char_p(for_cpu)), None, status)
    sources[program] = source.decode()
    return program


@replaces(Call.BUILD_PROGRAM)
def build_program(real, program, devices_count: c_uint, devices, given, notify, data):
    options = ctypes.string_at(given).decode() if given else ""
    log("program", source=sources[program], options=options)
    quickly = f"{options} -cl-opt-disable" if CARD.target else options
    return real(program, devices_count, devices, quickly.encode(), notify, data)


@replaces(Call.KERNEL_LIMITS)
def kernel_limits(real, kernel, device, key: c_uint, size, value, size_out):
    """NVIDIA's driver answers 256 for every kernel, though it launches larger groups."""
    status = real(kernel, device, key, size, value, size_out)
    if key == cl.kernel_work_group_info.WORK_GROUP_SIZE and value:
        put(value, c_size_t(256 if CARD.target.startswith("sm_") else CARD.largest_group))
    return status


@replaces(Call.LAUNCH)
def launch(real, queue, kernel, rank: c_uint, offset, extent, group, waits: c_uint, events, event):
    name = asked(Call.KERNEL_INFO, kernel, cl.kernel_info.FUNCTION_NAME).split(b"\0")[0].decode()
    items, group_items = prod(words_at(extent, rank)), prod(words_at(group, rank))
    if group_items > CARD.largest_group:
        raise Refused(STATUS.INVALID_WORK_GROUP_SIZE)
    kinds = [
        asked(Call.EVENT_INFO, one, cl.event_info.COMMAND_TYPE)[:4]
        for one in words_at(events, waits)
    ]
    is_held = uint(cl.command_type.USER) in kinds
    log("launch", kernel=name, groups=items // group_items, group=group_items, is_held=is_held)
    if name == "peak" and CARD.target:
        extent = group or ulong(1)  # a real card's fill of arithmetic is too much for two cores
    last_queues[name] = queue
    if name == "consume":
        # Two cores cannot hold both kernels of a GPU's stream, so the producer goes first.
        produced = c_void_p()
        driver(Call.MARKER, last_queues["produce"], 0, None, byref(produced))
        driver(Call.FLUSH, last_queues["produce"])
        waits, events = 1, byref(produced)
    return real(queue, kernel, rank, offset, extent, group, waits, events, event)
