"""Text from the traced program or from a recording stays text, in every output."""

import html.parser
import json
import os
import re
import shutil
import unicodedata
from pathlib import Path

import pytest

from support.build import FIXTURES, PTFLOW, compile_fixture
from support.needs import needs_program, needs_root
from support.process import Ptflow, parse_jsonl, run
from support.targets import scratch_cgroup
from test_browse import browsing_ptflow, terminal  # noqa: F401
from test_export import SCHEMA

# The first 15 bytes become a thread's name, which ends in half a character.
HOSTILE = ('\x1b[2J\x9b\u202e";\\\x7f'.encode() + b"\xff" +
           "\u2028\u2066\U000e0001<!--<script>\x07\t\r\nFORGED 1".encode() + b"\xc3")
TEXT = os.fsdecode(HOSTILE)
ESCAPED = r"\x1b[2J\xc2\x9b\xe2\x80\xae"
INLINED = b"inlined_function_to_be_renamed_in_the_debug_data_by_the_test"
SOURCE = ["--lines", "--inline"]


def checked(output):
    """The output as text, which must be valid UTF-8 that can only be shown."""
    text = output.decode()
    assert not {char for char in text if unicodedata.category(char) in ("Cc", "Cf", "Zl", "Zp")
                } - {"\n"}
    assert not re.search("^FORGED", text, re.MULTILINE)
    return text


def output_of(ptflow, *arguments, **options):
    """Standard output, after both it and standard error have been checked."""
    with open(ptflow.folder / "errors", "w+b") as errors:
        result = ptflow(*arguments, stderr=errors, **options)
        errors.seek(0)
        return checked(result.stdout_bytes), checked(errors.read())


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hostile")
    source = shutil.copy(FIXTURES / "hostile.c", folder / f"source{TEXT}.c")
    path = folder / f"program{TEXT}"
    run("gcc", "-g", "-static", "-w", source, "-o", path)
    run("objcopy", f"--redefine-sym=renamed=symbol{TEXT}", path)
    path.write_bytes(path.read_bytes().replace(
        INLINED, (b"inlined" + HOSTILE).ljust(len(INLINED), b"\0")))
    return path


@pytest.fixture(scope="module", params=["ptrace", "step"])
def recorded(request, program, tmp_path_factory):
    ptflow = Ptflow(PTFLOW, tmp_path_factory.mktemp("recorded"))
    output_of(ptflow, "record", f"--engine={request.param}", "--from=main", "-y", "-s", "1K",
              program, TEXT)
    Path(f"/tmp/perf-{ptflow.events('perf.data')[0]['pid']}.map").unlink()
    return ptflow


def assert_names_all(text, *kinds):
    for kind in kinds:
        assert kind + ESCAPED in text.replace("\\\\", "\\"), kind


def test_show(recorded):
    tree, _ = output_of(recorded, "show", *SOURCE)
    assert_names_all(tree, "symbol", "source", "inlined", "")
    assert_names_all(output_of(recorded, "show", "--unfold", *SOURCE)[0],
                     "symbol", "jit", "source", "inlined", "")
    assert "write(4<" in tree and r'"\33[2J\302\233\342\200\256\";\\\177\377' in tree
    for options in [["--format=callindent"], ["--by-thread", "--names=raw", "--unfold"]]:
        assert_names_all(output_of(recorded, "show", *SOURCE, *options)[0], "symbol", "jit")
    coloured = recorded("show", *SOURCE, "--color=always").stdout_bytes
    assert checked(re.sub(rb"\x1b\[[0-9;]*m", b"", coloured)) == tree


def test_jsonl_keeps_every_byte(recorded):
    text, _ = output_of(recorded, "show", "--format=jsonl", *SOURCE)
    assert_names_all(text, "symbol", "jit", "source", "inlined")
    link, = [event for event in parse_jsonl(text)
             if event["event"] == "syscall" and event["name"] == "symlink"]
    assert link["args"][0] == re.sub("[\udc80-\udcff]", lambda byte: chr(ord(byte[0]) & 255), TEXT)


def test_report_and_info(recorded):
    for options in [[], ["--by=library"], ["--by=thread"], ["--diff=perf.data"]]:
        output_of(recorded, "report", *SOURCE, *options)
        parse_jsonl(output_of(recorded, "report", "--format=jsonl", *options)[0])
    tables = "--table=functions, syscalls, paths, processes"
    assert_names_all(output_of(recorded, "report", tables)[0], "symbol", "jit")
    assert parse_jsonl(output_of(recorded, "report", tables, "--format=jsonl")[0])
    assert_names_all(output_of(recorded, "info")[0], "program")


class Tags(html.parser.HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.texts.append(data)


def test_exports(recorded):
    chrome, _ = output_of(recorded, "export", "--format=chrome", *SOURCE)
    assert any(event["name"].startswith("symbol" + ESCAPED)
               for event in json.loads(chrome)["traceEvents"])

    folded, _ = output_of(recorded, "export", "--format=folded")
    paths = [re.fullmatch(r"(.*) \d+", line)[1].split(";") for line in folded.splitlines()]
    assert any(re.match("jit.*<script>", caller) and re.match("symbol.*FORGED 1", callee)
               for path in paths for caller, callee in zip(path, path[1:]))

    page, _ = output_of(recorded, "export", "--format=flamegraph")
    profile, = [text for text in Tags(page).texts if text.startswith('{"boxes"')]
    assert "<" not in profile
    assert any("<!--<script>" in name for name, _ in json.loads(profile)["labels"].values())


@needs_program("protoc")
def test_perfetto(recorded):
    trace = recorded("export", "--format=perfetto", *SOURCE).stdout_bytes
    decoded = run("protoc", f"-I{SCHEMA.parent}", "--decode=Trace",
                  SCHEMA, input=trace).stdout_bytes
    strings = [checked(string.decode("unicode_escape").encode("latin-1"))
               for string in re.findall(rb': "(.*)"', decoded)]
    assert_names_all(" ".join(strings), "symbol", "jit")


def test_browse(recorded, terminal):  # noqa: F811
    terminal.start(recorded.folder / "perf.data", "--from=jit*")
    screen = terminal.expect(re.escape("jit" + ESCAPED))
    assert_names_all(checked(screen.encode()), "jit")
    terminal.quit()


def test_live_output(ptflow, program):
    _, trace = output_of(ptflow, "--engine=ptrace", "-y", *SOURCE, program, TEXT)
    pid = re.search(r"\[(\d+)\]", trace)[1]
    Path(f"/tmp/perf-{pid}.map").unlink()
    assert_names_all(trace, "symbol", "source")


def test_messages(ptflow, program):
    for arguments in [["show", TEXT], ["show", f"--format={TEXT}"], [f"--{TEXT}"], [f"./{TEXT}"],
                      ["-e", TEXT, "true"],
                      ["record", "--engine=ptrace", "-o", f"no/{TEXT}", "true"],
                      ["record", "--engine=ptrace", f"--trigger={TEXT}", "true"]]:
        result = output_of(ptflow, *arguments, status=None)
        assert "[2J" in result[1].upper(), arguments


def test_a_missing_program_and_a_forged_note(ptflow, tmp_path):
    copy = shutil.copy(compile_fixture("counted.S", "-nostdlib", "-static"),
                       tmp_path / f"gone{TEXT}")
    ptflow("record", "--engine=step", copy, status=None)
    os.unlink(copy)
    assert_names_all(output_of(ptflow, "show")[1], "gone")
    path = ptflow.folder / "perf.data"
    ptflow("record", "--engine=ptrace", compile_fixture("jit.c", "-static", "-w"), "link")
    Path(f"/tmp/perf-{ptflow.events(path)[0]['pid']}.map").unlink()
    note = b"is left out: it is a symbolic link"
    path.write_bytes(path.read_bytes().replace(note, (b"note" + HOSTILE)[:len(note)]))
    for command in ["show", "info", "report"]:
        assert_names_all("".join(output_of(ptflow, command)), "note")


@needs_root
def test_cgroups(ptflow):
    with scratch_cgroup() as cgroup:
        inside = cgroup.child("cgroup" + TEXT.replace("\n", ""))
        ptflow("record", "--engine=syscalls", "--all-cgroups", "sh", "-c",
               'echo $$ >"$0/cgroup.procs"; exec true', inside.directory)
    for arguments in [["show"], ["show", "--format=jsonl"], ["report", "--by=cgroup"]]:
        assert_names_all(output_of(ptflow, *arguments)[0], "cgroup")
