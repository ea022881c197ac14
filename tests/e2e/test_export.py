"""ptflow export, read back by protoc, speedscope and Chromium."""

import ast
import base64
import html
import json
import os
import pty
import re
import shutil
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from support.build import compile_fixture
from support.needs import needs_program
from support.process import run
from support.synthetic import Fault, Thread, simulate, write_recording

SCHEMA = Path(__file__).parent / "support/perfetto.proto"
SPEEDSCOPE = shutil.which("speedscope")
ODD_NAME = 'a;b "c" \\ </script><!-- &lt; é 1'


@pytest.fixture
def pt(ptflow):
    """Three threads of synthetic PT, one with a gap."""
    threads = [Thread(100, 100), Thread(100, 101, faults=[Fault("overflow", 25)]), Thread(200, 200)]
    write_recording(simulate(threads), ptflow.folder / "perf.data")
    return ptflow


@pytest.fixture
def stepped(ptflow):
    """Two processes, whose function `leaf` has a name that every format must escape."""
    program = ptflow.install(compile_fixture("stepped.c", "-static", "-pthread", "-w"))
    run("objcopy", f"--redefine-sym=leaf={ODD_NAME}", program)
    ptflow("record", "--engine=step", "--from=main", program, "forks")
    return ptflow


@pytest.fixture
def sampled(ptflow):
    ptflow("record", "--engine=ptrace", "sh", "-c", "cat /no/such/file; kill -USR1 $$", status=None)
    return ptflow


@pytest.fixture(params=["pt", "stepped", "sampled"])
def recorded(request):
    return request.getfixturevalue(request.param)


def chrome(ptflow, *options):
    events = json.loads(ptflow("export", "--format=chrome", *options).stdout)["traceEvents"]
    return [event for event in events if event["ph"] != "M"]


def folded(ptflow, *options):
    lines = ptflow("export", "--format=folded", *options).stdout.splitlines()
    return [(path.split(";"), int(weight))
            for path, weight in (line.rsplit(" ", 1) for line in lines)]


def parse_message(lines):
    """protoc's text format as a dictionary of lists."""
    message = defaultdict(list)
    for line in lines:
        if line == "}":
            break
        key, _, value = line.partition(" ")
        assert not key[0].isdigit(), f"field {key} is not in the schema"
        if value == "{":
            value = parse_message(lines)
        elif value.startswith('"'):
            value = ast.literal_eval("b" + value).decode()
        elif value.isdigit():
            value = int(value)
        message[key.rstrip(":")].append(value)
    return message


def browse(folder, page, script):
    """What the function body `script` returns in Chromium, once the page has loaded."""
    (folder / "page.html").write_text(page + f"""<script>addEventListener("load", async () => {{
        const result = await (async () => {{ {script} }})();
        document.body.innerHTML = "<output></output>";
        document.querySelector("output").textContent = JSON.stringify(result); }})</script>""")
    dom = run("chromium", "--headless", *(["--no-sandbox"] if os.geteuid() == 0 else []),
              "--disable-gpu", "--disable-background-networking", "--no-proxy-server",
              "--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={folder}/chromium",
              "--virtual-time-budget=5000", "--dump-dom", (folder / "page.html").as_uri()).stdout
    return json.loads(html.unescape(re.search("<body><output>(.*)</output>", dom)[1]))


@pytest.mark.parametrize("options", [(), ("--depth=2",), ("--failed",), ("--last=20",)])
def test_slices_nest_and_are_the_events_shown(recorded, options):
    stacks, times, begun = defaultdict(list), {}, Counter()
    for event in chrome(recorded, *options):
        tid = event["tid"]
        assert event["ts"] > times.get(tid, -1)
        times[tid] = event["ts"]
        if event["ph"] == "E":
            assert stacks[tid].pop() == event["name"]
        elif event["ph"] == "B":
            stacks[tid].append(event["name"])
        if event["ph"] != "E" and event.get("cat") != "process":
            begun[tid, event["cat"] if event.get("cat") in ("syscall", "gap", "signal")
                  else "call"] += 1
    assert not any(stacks.values())
    assert begun == Counter((event["tid"], event["event"])
                            for event in recorded.events("perf.data", *options)
                            if event["event"] in ("call", "syscall", "gap", "signal"))


def test_syscalls_carry_their_arguments_and_last_as_long_as_they_took(sampled):
    begin, end = [event for event in chrome(sampled, "--path=/no/such/file")
                  if event["name"] == "openat"]
    assert '"/no/such/file"' in begin["args"]["arguments"]
    assert begin["args"]["result"] == "-1 ENOENT"
    assert (end["ts"] - begin["ts"]) * 1000 == pytest.approx(begin["args"]["duration_ns"], abs=100)


@needs_program("protoc")
def test_protoc_finds_the_same_events_in_perfetto(recorded):
    text = run("protoc", f"-I{SCHEMA.parent}", "--decode=Trace", SCHEMA,
               input=recorded("export", "--format=perfetto").stdout_bytes).stdout
    names, tids, found = {}, {}, []
    for packet in parse_message(line.strip() for line in text.splitlines())["packet"]:
        for track in packet["track"]:
            tids.update((track["uuid"][0], thread["tid"][0]) for thread in track["thread"])
        for interned in packet["interned"]:
            names.update((name["id"][0], name["text"][0]) for name in interned["name"])
        for event in packet["event"]:
            found.append((event["phase"][0], tids[event["track"][0]], packet["time"][0],
                          event["name"] + [names[number] for number in event["name_id"]],
                          {detail["key"][0]: (detail["text"] + detail["number"])[0]
                           for detail in event["detail"]}))
    assert found and found == [
        (event["ph"], event["tid"], round(event["ts"] * 1000),
         [] if event["ph"] == "E" else [event["name"]], event.get("args", {}))
        for event in chrome(recorded)]


def test_sampled_weight_is_time_in_syscalls(sampled):
    expected, found = Counter(), Counter()
    for event in sampled.events("perf.data"):
        if event["event"] == "syscall":
            expected[event["name"] + "_[k]"] += event["duration_ns"] or 0
    for path, weight in folded(sampled):
        found[path[-1]] += weight
    assert found == +expected


def test_stepped_weight_is_instructions(stepped):
    expected = sum(event["instructions"] for event in stepped.events("perf.data")
                   if event["event"] == "return" and event["name"] == ODD_NAME)
    name = ODD_NAME.replace(";", ":")
    assert sum(weight for path, weight in folded(stepped) if name in path) == expected > 0


def test_pt_weight_is_the_time_of_the_outermost_frames(pt):
    expected = sum(event["time_ns"] * (1 if event["event"] == "return" else -1)
                   for event in pt.events("perf.data")
                   if event["event"] in ("call", "return") and event["depth"] == 0)
    assert sum(weight for _, weight in folded(pt)) == pytest.approx(expected, rel=0.01)


@needs_program("chromium")
def test_flame_graph_zooms_searches_and_describes(stepped):
    name = json.dumps(ODD_NAME).replace("<", "\\u003c")
    before, after, reset, matches, detail = browse(
        stepped.folder, stepped("export", "--format=flamegraph").stdout, f"""
        const name = {name};
        const find = () => [...graph.children].find(div => div.textContent === name);
        const width = () => find().offsetWidth / graph.offsetWidth;
        const before = width();
        find().click();
        const after = width(), input = document.querySelector("input");
        input.value = "^a;b";
        input.dispatchEvent(new Event("input"));
        const matches = [...document.querySelectorAll(".match")].map(div => div.textContent);
        find().dispatchEvent(new Event("mouseover"));
        document.querySelector("button").click();
        return [before, after, width(), matches, detail.textContent];""")
    assert before == reset < 0.5 and after == 1
    assert matches == [ODD_NAME]
    assert detail.startswith(ODD_NAME + ": ") and "calls " in detail


@needs_program("chromium")
@pytest.mark.skipif(not SPEEDSCOPE, reason="needs speedscope, from npm")
@pytest.mark.parametrize("name", ["chrome", "folded"])
def test_speedscope_imports(pt, name):
    release = Path(SPEEDSCOPE).resolve().parents[1] / "dist/release"
    data = base64.b64encode(pt("export", f"--format={name}").stdout_bytes).decode()
    loader = pt.folder / "load.js"
    loader.write_text(f"speedscope.loadFileFromBase64('trace', '{data}')")
    page = f"""<base href="{release.as_uri()}/"><script>
        location.hash = "localProfilePath={loader}";
        const complaints = [];
        console.warn = window.alert = text => complaints.push(text);
        </script>{(release / "index.html").read_text()}"""
    complaints, text = browse(pt.folder, page, """
        const pause = () => new Promise(resolve => setTimeout(resolve, 1500));
        await pause();
        dispatchEvent(new KeyboardEvent("keypress", {key: "3"}));
        await pause();
        return [complaints, document.body.innerText];""")
    # It remarks on an end that does not repeat the arguments of its beginning, and accepts it.
    harmless = re.compile(r'Tried to end "(\w+)" when "\1 {')
    assert [line for line in complaints if not harmless.search(line)] == []
    assert "Symbol Name" in text and max(folded(pt), key=lambda line: line[1])[0][1] in text


@pytest.mark.parametrize("name, format", [
    ("a.pftrace", "perfetto"), ("a.b.JSON", "chrome"), ("a.folded", "folded"),
    ("a.html", "flamegraph"), ("a.data", "perf")])
def test_the_extension_chooses_the_format_unless_one_is_named(pt, name, format):
    pt("export", "-o", name)
    pt("export", f"--format={format}", "-o", "named.htm")
    assert (pt.folder / name).read_bytes() == (pt.folder / "named.htm").read_bytes()


def test_lines_say_where_each_call_was_made(ptflow):
    ptflow("record", "--engine=ptrace", compile_fixture("demo.c", "-static"))
    sites = [(e["name"], e["file"], e["line"]) for e in ptflow.events("--lines")
             if e["event"] == "call" and "file" in e]
    assert sites
    assert sites == [(e["name"], e["args"]["file"], e["args"]["line"])
                     for e in chrome(ptflow, "--lines") if "file" in e.get("args", {})]
    assert not any("file" in e.get("args", {}) for e in chrome(ptflow))
    stacks = folded(ptflow, "--lines")
    assert {frame for path, _ in stacks for frame in path if " at " in frame} == {
        f"{name} at {Path(file).name}:{line}" for name, file, line in sites}
    assert sum(weight for _, weight in stacks) == sum(weight for _, weight in folded(ptflow))


def test_wrong_uses_are_explained(pt):
    assert "ends in .pftrace" in pt("export", "-o", "a.json/flame.svg", status=2).stderr
    assert "choose a --format" in pt("export", status=2).stderr
    assert "cannot write /dev/full" in pt("export", "--format=chrome", "-o/dev/full",
                                          status=1).stderr
    master, terminal = pty.openpty()
    with open(master), open(terminal):
        assert "use -o FILE" in pt("export", "--format=perfetto", stdout=terminal, status=2).stderr
