"""ptflow on the distribution's kernel, in a guest. scenarios.sh says what ran there."""

import re

import pytest

import guest
from support.paths import syscalls_with_paths
from support.process import parse_jsonl
from support.sockets import descriptors, expected_descriptors

DEMO_PATH = ["main", "load_config", "read_file"]
RESIDENT_PATH = ["main", "serve", "visit"]


class Scenario:
    """What one scenario left behind."""

    def __init__(self, files, name):
        self.files = files
        self.name = name
        assert self.text("status") == "0", self.text("log")[-4000:]
        self.notes = self.text("notes")
        self.events = parse_jsonl(self.text("events.jsonl"))
        self.syscalls = syscalls_with_paths(self.events)

    def text(self, file):
        return self.files[f"{self.name}/{file}"].decode().strip()

    def pid(self, resident):
        return int(self.text(f"{resident}.pid"))

    def only(self, name, argument):
        """The one call of that name with that argument."""
        calls = [call for call in self.syscalls
                 if call["name"] == name and argument in (call["args"] or [])]
        assert len(calls) == 1, f"{name} with {argument}: {calls}\n{self.notes}"
        return calls[0]

    def assert_visit(self, resident, path):
        call = self.only("openat", path)
        assert (call["pid"], call["comm"]) == (self.pid(resident), "resident")
        assert_whole_path(call, RESIDENT_PATH)


def assert_whole_path(call, functions):
    path = call["path"]
    assert path[:1] == ["_start"] and not call.get("stack_cut"), call
    assert path[path.index("main"):][:len(functions)] == functions


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    if reason := guest.obstacle():
        pytest.skip(reason)
    return guest.boot(tmp_path_factory.mktemp("guest"))


@pytest.fixture
def scenario(files):
    return lambda name: Scenario(files, name)


def test_the_kernel_has_no_complaint(files):
    log = files["kernel.log"].decode(errors="replace")
    assert "Linux version" in log
    assert not re.findall(r".*(?:WARNING: CPU|kernel BUG|Oops|segfault).*", log)


@pytest.mark.parametrize("name", guest.SCENARIOS)
def test_nothing_is_lost(scenario, name):
    result = scenario(name)
    assert result.syscalls
    assert not [event for event in result.events if event["event"] == "gap"]


def test_bpf_reads_strings(scenario):
    result = scenario("bpf")
    assert "ptrace" not in result.notes and "BPF" not in result.notes
    assert result.only("openat", "/etc/ptflow-demo.conf")["errno"] == "ENOENT"
    assert result.only("read", "Linux\n")["ret"] == 6
    write, = (call for call in result.syscalls if call["name"] == "write")
    assert write["args"][1].startswith("hello from the demo")


def test_bpf_s_rings_take_a_quarter_of_a_cgroup_s_memory(scenario):
    result = scenario("memory_limit")
    assert "rings are 4096 KiB, not 32768 KiB" in result.notes
    assert result.only("read", "Linux\n")["ret"] == 6


def test_bpf_describes_sockets(scenario):
    result = scenario("sockets")
    assert descriptors(result.text("flat")) == expected_descriptors(result.text("stdout"),
                                                                    ["127.0.0.1", "::1"])


def test_syscalls_come_under_their_call_paths(scenario):
    result = scenario("bpf")
    assert_whole_path(result.only("openat", "/etc/ptflow-demo.conf"), DEMO_PATH)
    last = {call["name"]: call for call in result.syscalls}
    assert_whole_path(last["clock_nanosleep"], ["main", "wait_for_server"])
    assert_whole_path(last["write"], ["main", "greet"])
    launch, *calls = result.syscalls  # The stack at the first execve would be ptflow's own.
    assert launch["name"] == "execve"
    assert not [call for call in calls if call.get("stack_cut")]


def outline(result):
    """Each syscall since the program started: its name, its error and its call path."""
    return [(call["name"], call.get("errno"), call["path"])
            for call in result.syscalls if call["name"] != "execve"]


def strings(result):
    return [argument for call in result.syscalls if call["name"] not in ("execve", "getrandom")
            for argument in call["args"] if isinstance(argument, str)]


def test_without_bpf_there_are_call_paths_and_pointers(scenario):
    result = scenario("without_bpf")
    assert len([line for line in result.notes.splitlines() if "BPF" in line]) == 1, result.notes
    assert outline(result) == outline(scenario("bpf"))
    assert strings(result) == []


def test_an_ordinary_user_gets_the_same_through_ptrace(scenario):
    user, root = scenario("user"), scenario("bpf")
    assert user.text("paranoid") == "3"
    assert "ptrace" in user.notes
    assert outline(user) == outline(root)
    assert strings(user) == strings(root)


def test_tracefs_is_neither_needed_nor_left_mounted(scenario):
    result = scenario("mounts")
    assert "tracefs" not in result.text("before") and "sysfs" in result.text("before")
    assert result.text("before") == result.text("during") == result.text("after")


def test_a_filter_holds_in_a_grandchild(scenario):
    result = scenario("filter")
    parents = {event["pid"]: event["parent_pid"]
               for event in result.events if event["event"] == "fork"}
    assert parents[result.only("openat", "/etc/ptflow-demo.conf")["pid"]] in parents
    assert {call["name"] for call in result.syscalls} == {"openat"}


def test_all_cpus_shows_processes_that_were_already_running(scenario):
    result = scenario("all_cpus")
    result.assert_visit("first", "/first")
    result.assert_visit("second", "/second")


def test_one_cpu_shows_only_what_ran_there(scenario):
    result = scenario("one_cpu")
    result.assert_visit("second", "/second")
    assert result.pid("first") not in {call["pid"] for call in result.syscalls}


@pytest.mark.parametrize("name, visitors", [
    ("all_cpus_without_bpf", ["first", "second"]),
    ("cgroup_without_bpf", ["member", "nested", "latecomer", "member"])])
def test_wide_targets_work_without_bpf(scenario, name, visitors):
    result = scenario(name)
    assert "BPF" in result.notes
    visits = [call for call in result.syscalls
              if (call["comm"], call["name"]) == ("resident", "openat")]
    assert [call["pid"] for call in visits] == list(map(result.pid, visitors))
    for call in visits:
        assert_whole_path(call, RESIDENT_PATH)


@pytest.mark.parametrize("name", ["all_cpus", "all_cpus_without_bpf", "one_cpu",
                                  "all_cgroups_v1", "all_cgroups_v2"])
def test_ptflow_never_traces_itself(scenario, name):
    result = scenario(name)
    recorder = int(result.text("recorder.pid"))
    assert not [call for call in result.syscalls if call["pid"] == recorder]


@pytest.mark.parametrize("version", ["v1", "v2"])
class TestCgroups:
    def test_members_are_traced_and_no_one_else(self, scenario, version):
        result = scenario(f"cgroup_{version}")
        result.assert_visit("member", "/member")
        result.assert_visit("nested", "/nested")
        assert {call["pid"] for call in result.syscalls} <= {
            result.pid(name) for name in ("member", "nested", "latecomer")}

    def test_a_process_is_traced_once_it_has_moved_in(self, scenario, version):
        result = scenario(f"cgroup_{version}")
        result.assert_visit("latecomer", "/moved-in")
        assert "/still-outside" not in result.text("events.jsonl")

    def test_injected_code_is_traced(self, scenario, version):
        result = scenario(f"cgroup_{version}")
        mmap, = (call for call in result.syscalls if call["name"] == "mmap")
        assert mmap["ret"] == int(result.text("page"), 16)
        call = result.only("access", "/injected")
        assert (call["pid"], call["errno"]) == (result.pid("member"), "ENOENT")
        result.assert_visit("member", "/after-injection")

    def test_each_task_has_the_name_of_its_cgroup(self, scenario, version):
        result = scenario(f"all_cgroups_{version}")
        assert result.only("openat", "/first")["cgroup"] == "/red"
        assert result.only("openat", "/second")["cgroup"] == "/blue/deep"
        assert {call["cgroup"] for call in result.syscalls if call["comm"] == "sh"} == {"/"}

    def test_show_selects_by_cgroup(self, scenario, version):
        result = scenario(f"all_cgroups_{version}")
        selected = syscalls_with_paths(parse_jsonl(result.text("red.jsonl")))
        assert {call["pid"] for call in selected} == {result.pid("first")}
