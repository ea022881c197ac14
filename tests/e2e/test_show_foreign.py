"""Recordings from newer processors, with settings that give no calls, and of code outside ELF."""

import struct

import pytest

from support.build import compile_fixture
from support.compare import of_type
from support.crafted import BASE, DISABLE, ENABLE, PSB, packet, traced
from support.scenarios import ONE_THREAD
from support.synthetic import Settings, container, simulate, write_recording
from support.synthetic.packets import OVF

both_decoders = pytest.mark.parametrize("decoder", ["--decoder=fast", "--decoder=libipt"])
# call +2; syscall; ret
RAW_CODE = bytes.fromhex("e802000000 0f05 c3")
RAW_RUN = packet(ENABLE, BASE) + b"\x06" + DISABLE


def show(ptflow, data, *options, **settings):
    (ptflow.folder / "perf.data").write_bytes(data)
    return ptflow("show", "--format=jsonl", *options, "perf.data", **settings)


def story(events):
    return [event.get("reason") or event["event"] for event in events
            if event["event"] in ("call", "return", "gap")]


@pytest.fixture
def raw_file(tmp_path):
    (tmp_path / "blob").write_bytes(RAW_CODE)
    return tmp_path / "blob"


@both_decoders
def test_code_in_a_file_that_is_not_elf_is_decoded(ptflow, raw_file, decoder):
    events = show(ptflow, traced(PSB + RAW_RUN, raw_file), decoder).events
    assert story(events) == ["call", "return"]
    for view in ["--lines"], ["--inline"], ["--format=callindent"]:
        assert "blob" in ptflow("show", *view, "perf.data").stdout


@pytest.mark.parametrize("engine", ["step", "translate"])
def test_a_recorded_file_that_is_not_elf_is_named_and_checked(ptflow, engine):
    blob = ptflow.folder / "blob"
    blob.write_bytes(bytes.fromhex("50 ffd7 58 c3"))  # push; call *%rdi; pop; ret
    ptflow("record", f"--engine={engine}", "-o", "run.data", "--",
           compile_fixture("raw_code.c", "-static"), blob)
    events = ptflow("show", "--format=jsonl", "run.data").events
    names = [call["name"] for call in of_type(events, "call")]
    assert "called_back" in names and "[blob]" in ptflow("show", "run.data").stdout
    assert not of_type(events, "gap")

    blob.write_bytes(bytes.fromhex("51 ffd7 59 c3"))
    assert "blob is not the file that ran" in ptflow("show", "run.data").stderr


@both_decoders
@pytest.mark.parametrize("processor", ["6,151,2", "6,183,1", "6,186,2", "6,170,4", "6,250,0",
                                       "18,1,0"])
def test_a_stray_disable_after_an_overflow_is_no_changed_code(ptflow, processor, decoder):
    """Erratum APL11, on Alder Lake, Raptor Lake, Meteor Lake and processors yet to come."""
    run = simulate(ONE_THREAD, Settings(cpus=1, psb_period=1 << 30))
    trace = run.rings[0].encoder.data
    # While tracing is off: just before the mode packet of an enable.
    cut = trace.index(b"\x99\x01\x31", len(trace) // 2)
    target = next(step.target for step in run.truth[100] if step.event == "enable")
    resumed = target & ~0xFFFF | struct.unpack_from("<H", trace, cut + 3)[0]
    damage = OVF + DISABLE + b"\x99\x01" + packet(ENABLE, resumed)
    trace[cut:cut + 5] = damage
    run.rings[0].heads[:] = [(run.rings[0].encoder.tsc, len(trace))]
    data = write_recording(run, ptflow.folder / "perf.data").read_bytes()
    name = b"GenuineIntel,6,143,8"
    data = data.replace(name, f"GenuineIntel,{processor}".encode().ljust(len(name), b"\0"))

    events = show(ptflow, data, decoder).events
    assert {gap["reason"] for gap in of_type(events, "gap")} == {"overflow"}
    assert "call" in story(events)[story(events).index("overflow"):]


def with_pt_attr(data, settings, config=None, sample_bits=0):
    attr = container._attr(container.Source.PT, settings)
    kind, size, old_config, period, sample = struct.unpack_from("<IIQQQ", attr)
    changed = struct.pack("<IIQQQ", kind, size, config or old_config, period, sample | sample_bits)
    return data.replace(attr, changed + attr[len(changed):])


@pytest.mark.parametrize("tracepoints", [True, False])
@pytest.mark.parametrize("cause", ["branch=0", "branch=0 with packets", "AUX samples"])
def test_settings_that_give_no_calls_are_named(ptflow, cause, tracepoints):
    settings = Settings(cpus=1, tracepoints=tracepoints)
    run = simulate(ONE_THREAD, settings)
    ring = run.rings[0]
    ring.encoder.data[:] = PSB
    ring.heads[:] = [(ring.encoder.tsc, len(PSB))] if "packets" in cause else []
    data = write_recording(run, ptflow.folder / "perf.data").read_bytes()
    if cause == "AUX samples":
        data = with_pt_attr(data, settings, sample_bits=1 << 20)
    else:
        data = with_pt_attr(data, settings, config=container.PT_ON | container.PT_TSC)

    result = show(ptflow, data, status=None)
    assert cause.split(" with")[0] in result.stderr and "idle" not in result.stderr
    assert bool(of_type(result.events, "syscall")) == tracepoints == (result.returncode == 0)
