"""Writes a simulated run as perf.data, in the shapes that `perf record` gives it."""

import struct
from pathlib import Path
from typing import Dict, Iterator, List, Tuple

from . import packets, records
from .machine import FIRST_TSC, Ring, Run, Settings
from .records import Source, padded, record, text

PT_PMU_TYPE = 8
PT_ON, PT_CYC, PT_MTC, PT_TSC, PT_NORETCOMP, PT_BRANCH = (1 << n for n in (0, 1, 9, 10, 11, 13))
MTC_PERIOD_SHIFT = 14
ATTR_SIZE, HEADER_SIZE = 128, 104
ZSTD_FRAME_HEADER = bytes.fromhex("28b52ffd0050")
(HEADER_ATTR, HEADER_TRACING_DATA, HEADER_BUILD_ID, FINISHED_ROUND, ID_INDEX, AUXTRACE_INFO,
 AUXTRACE, TIME_CONV, HEADER_FEATURE, COMPRESSED) = 64, 66, 67, 68, 69, 70, 71, 79, 80, 81
(FEATURE_TRACING_DATA, FEATURE_BUILD_ID, FEATURE_ARCH, FEATURE_NRCPUS, FEATURE_CPUID,
 FEATURE_EVENT_DESC, FEATURE_AUXTRACE, FEATURE_COMPRESSED) = 1, 2, 6, 7, 9, 12, 18, 27
NAMES = {Source.PT: "intel_pt//u", Source.SIDEBAND: "dummy:u",
         Source.SYS_ENTER: "raw_syscalls:sys_enter", Source.SYS_EXIT: "raw_syscalls:sys_exit"}


def _words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}Q", *(value % 2**64 for value in values))


def _string(string: str) -> bytes:
    return struct.pack("<I", len(text(string))) + text(string)


def _sources(run: Run) -> List[Source]:
    return list(Source) if run.settings.tracepoints else [Source.PT, Source.SIDEBAND]


def _ids(run: Run, source: Source) -> bytes:
    return _words(*(source.id_on(ring.index) for ring in run.rings))


def _pt_config(settings: Settings) -> int:
    timing = {None: 0, "tsc": PT_TSC,
              "mtc": PT_TSC | PT_MTC | settings.mtc_period << MTC_PERIOD_SHIFT}[settings.timing]
    return PT_ON | PT_BRANCH | timing | (0 if settings.compress_returns else PT_NORETCOMP)


def _attr(source: Source, settings: Settings) -> bytes:
    ip, tid, time, cpu, period, raw, regs_user, identifier = (
        1 << n for n in (0, 1, 2, 7, 8, 10, 12, 16))
    (inherit, exclude_kernel, exclude_hv, mmap, comm, task, sample_id_all, mmap2, comm_exec,
     context_switch) = (1 << n for n in (1, 5, 6, 8, 9, 13, 18, 23, 24, 26))
    sample = ip | tid | cpu | identifier | (time if settings.timing else 0)
    flags = sample_id_all | (0 if settings.per_thread else inherit)
    registers = 0
    if source == Source.PT:
        kind, config = PT_PMU_TYPE, _pt_config(settings)
        flags |= 0 if settings.kernel else exclude_kernel | exclude_hv
    elif source == Source.SIDEBAND:
        kind, config = 1, 9
        flags |= exclude_kernel | exclude_hv | mmap | mmap2 | comm | comm_exec | task
        flags |= 0 if settings.per_thread else context_switch
    else:
        kind = 2
        config = records.SYS_ENTER_ID if source == Source.SYS_ENTER else records.SYS_EXIT_ID
        sample |= period | raw | (regs_user if settings.user_ip else 0)
        registers = 1 << 8 if settings.user_ip else 0
    return struct.pack("<IIQQQ8xQ32xQ40x", kind, ATTR_SIZE, config, 1, sample, flags, registers)


def _field(declaration: str, offset: int, size: int) -> str:
    signed = int(not declaration.startswith("u"))
    return f"\tfield:{declaration};\toffset:{offset};\tsize:{size};\tsigned:{signed};\n"


def _sized(string: str) -> bytes:
    return _words(len(string)) + string.encode()


def _tracepoint_format(name: str, number: int, last_field: str, printed: str) -> bytes:
    return _sized(f"name: {name}\nID: {number}\nformat:\n" +
                  _field("unsigned short common_type", 0, 2) +
                  _field("unsigned char common_flags", 2, 1) +
                  _field("unsigned char common_preempt_count", 3, 1) +
                  _field("int common_pid", 4, 4) + "\n" +
                  _field("long id", 8, 8) + last_field + f"\nprint fmt: {printed}\n")


def _tracing_data() -> bytes:
    page = (_field("u64 timestamp", 0, 8) + _field("local_t commit", 8, 8) +
            _field("int overwrite", 8, 1) + _field("char data", 16, 4080))
    arguments = ", ".join(f"REC->args[{index}]" for index in range(6))
    return (b"\x17\x08\x44tracing0.6\0" + struct.pack("<BBI", 0, 8, 4096) +
            b"header_page\0" + _sized(page) + b"header_event\0" + _sized("") +
            struct.pack("<II", 0, 1) + b"raw_syscalls\0" + struct.pack("<I", 2) +
            _tracepoint_format("sys_enter", records.SYS_ENTER_ID,
                               _field("unsigned long args[6]", 16, 48),
                               f'"NR %ld (%lx, %lx, %lx, %lx, %lx, %lx)", REC->id, {arguments}') +
            _tracepoint_format("sys_exit", records.SYS_EXIT_ID, _field("long ret", 16, 8),
                               '"NR %ld = %ld", REC->id, REC->ret') +
            struct.pack("<IIQ", 0, 0, 0))


def _build_ids(run: Run, kind: int) -> bytes:
    has_size = 1 << 15
    return b"".join(record(kind, struct.pack("<i20sB3x", -1, program.build_id,
                                             len(program.build_id)) + text(str(program.path)),
                           records.MISC_USER | has_size) for program in run.programs)


def _features(run: Run, compressed: bool) -> Dict[int, bytes]:
    events = [_attr(source, run.settings) + struct.pack("<I", len(run.rings)) +
              _string(NAMES[source]) + _ids(run, source) for source in _sources(run)]
    features = {
        FEATURE_ARCH: _string("x86_64"),
        FEATURE_NRCPUS: struct.pack("<II", run.settings.cpus, run.settings.cpus),
        FEATURE_CPUID: _string("GenuineIntel,6,143,8"),
        FEATURE_EVENT_DESC: struct.pack("<II", len(events), ATTR_SIZE) + b"".join(events),
    }
    if compressed:
        features[FEATURE_COMPRESSED] = struct.pack("<5I", 0, 1, 1, 4, 1 << 20)
    return features


def _address_filter(run: Run) -> bytes:
    program = run.programs[0]
    symbols, shift = program.symbols, program.text_offset - program.text_address
    return ",".join(
        f"filter {symbols[first] + shift:#x}/{symbols[end] - symbols[first]:#x}@{program.path}"
        for first, end in run.settings.ranges).encode()


def _preamble(run: Run, snapshots: bool = False) -> bytes:
    settings = run.settings
    clock = (records.TIME_SHIFT, records.TIME_MULT, records.TIME_ZERO)
    task_switch_records = 0 if settings.per_thread else 2
    info = _words(1, PT_PMU_TYPE, *clock, 1, PT_TSC, PT_NORETCOMP, task_switch_records,
                  snapshots, not settings.per_thread, PT_MTC, 0xF << MTC_PERIOD_SHIFT,
                  2 * packets.CYCLES_PER_CRYSTAL_TICK, 2, PT_CYC, packets.CORE_BUS_RATIO)
    ranges = _address_filter(run)
    info += _words(len(ranges)) + (padded(ranges + b"\0") if ranges else b"") + _words(0)
    index = [_words(source.id_on(ring.index), ring.index, ring.cpu, ring.tid)
             for source in _sources(run) for ring in run.rings]
    return (record(TIME_CONV, _words(*clock)) +
            record(ID_INDEX, _words(len(index)) + b"".join(index)) + record(AUXTRACE_INFO, info))


def _compress(data: bytes, first: bool) -> bytes:
    """Continues the one zstd frame with stored blocks, cut so that inner records span them."""
    header = ZSTD_FRAME_HEADER if first else b""
    stream = b""
    for start in range(0, len(data), 333):
        block = data[start:start + 333]
        stream += record(COMPRESSED, header + (len(block) << 3).to_bytes(3, "little") + block)
        header = b""
    return stream


def _head(ring: Ring, tsc: int) -> int:
    return max((head for when, head in ring.heads if when <= tsc), default=0)


def _drain(run: Run, passes: int, compressed: bool,
           snapshot_ring: int = 0) -> Iterator[Tuple[bytes, bool]]:
    """Yields what a recorder copies from the rings in each pass, and whether it is PT."""
    start, end = FIRST_TSC - 1, max(ring.encoder.tsc for ring in run.rings)
    times = [start + (end - start) * count // passes for count in range(passes + 1)]
    first = True
    for since, until in zip(times, times[1:]):
        for ring in run.rings:
            if data := b"".join(body for when, body in ring.records if since < when <= until):
                yield _compress(data, first) if compressed else data, False
                first = False
            offset, head = _head(ring, since), _head(ring, until)
            oldest = offset
            if 0 < snapshot_ring < head:  # Once a ring has wrapped, perf saves all of it.
                oldest, offset = head - snapshot_ring, head % snapshot_ring
            if chunk := padded(bytes(ring.encoder.data[oldest:head])):
                yield record(AUXTRACE, struct.pack("<QQQIii4x", len(chunk), offset, until,
                                                   ring.index, ring.tid, ring.cpu)) + chunk, True
        yield record(FINISHED_ROUND), False


def _as_pipe(run: Run, passes: int, compressed: bool) -> bytes:
    data = b"PERFILE2" + _words(16)
    for source in _sources(run):
        data += record(HEADER_ATTR, _attr(source, run.settings) + _ids(run, source))
    for feature, body in _features(run, compressed).items():
        data += record(HEADER_FEATURE, _words(feature) + padded(body))
    if run.settings.tracepoints:
        formats = padded(_tracing_data())
        data += record(HEADER_TRACING_DATA, struct.pack("<I4x", len(formats))) + formats
    data += _build_ids(run, HEADER_BUILD_ID) + _preamble(run)
    return data + b"".join(piece for piece, _ in _drain(run, passes, compressed))


def _as_file(run: Run, passes: int, compressed: bool, snapshot_ring: int = 0) -> bytes:
    ids = attrs = b""
    for source in _sources(run):
        attrs += _attr(source, run.settings) + _words(HEADER_SIZE + len(ids), 8 * len(run.rings))
        ids += _ids(run, source)
    data_offset = HEADER_SIZE + len(ids) + len(attrs)

    data, index = _preamble(run, snapshot_ring > 0), []
    for piece, is_trace in _drain(run, passes, compressed, snapshot_ring):
        if is_trace:
            index.append(_words(data_offset + len(data), 48))
        data += piece

    features = _features(run, compressed)
    features[FEATURE_BUILD_ID] = _build_ids(run, 0)
    features[FEATURE_AUXTRACE] = _words(len(index)) + b"".join(index)
    if run.settings.tracepoints:
        features[FEATURE_TRACING_DATA] = _tracing_data()
    table = bodies = b""
    for _, body in sorted(features.items()):
        table += _words(data_offset + len(data) + 16 * len(features) + len(bodies), len(body))
        bodies += body

    header = b"PERFILE2" + _words(HEADER_SIZE, ATTR_SIZE + 16, HEADER_SIZE + len(ids), len(attrs),
                                  data_offset, len(data), 0, 0,
                                  sum(1 << feature for feature in features), 0, 0, 0)
    return header + ids + attrs + data + table + bodies


def write_snapshots(run: Run, path: Path, ring_size: int, count: int) -> Path:
    """As `perf record -S` would, with snapshots at even intervals."""
    path.write_bytes(_as_file(run, count, False, ring_size))
    return path


def write_recording(run: Run, path: Path, piped: bool = False, compressed: bool = False,
                    passes: int = 5) -> Path:
    """`passes` is how often the rings were drained."""
    data = _as_pipe(run, passes, compressed) if piped else _as_file(run, passes, compressed)
    path.write_bytes(data)
    return path
