"""Running a recorder on a simulated machine with Intel PT: see docs/development.md."""

import os
import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Dict, List, Mapping, Optional

from .build import BUILD

LIBRARY = BUILD / "tests/device/pt-device.so"
PMU_TYPE = 77
FORMAT = {"pt": "0", "cyc": "1", "pwr_evt": "4", "fup_on_ptw": "5", "mtc": "9", "tsc": "10",
          "noretcomp": "11", "ptw": "12", "branch": "13", "mtc_period": "14-17",
          "cyc_thresh": "19-22", "psb_period": "24-27", "event": "31", "notnt": "55"}
BROADWELL_CAPS = {
    "max_subleaf": 0, "cr3_filtering": 1, "psb_cyc": 0, "ip_filtering": 0, "mtc": 0, "ptwrite": 0,
    "power_event_trace": 0, "event_trace": 0, "tnt_disable": 0, "topa_output": 1,
    "topa_multiple_entries": 0, "single_range_output": 0, "output_subsys": 0, "payloads_lip": 0,
    "num_address_ranges": 0, "mtc_periods": 0, "cycle_thresholds": 0, "psb_periods": 0}
MODERN_CAPS = {
    **BROADWELL_CAPS, "max_subleaf": 1, "psb_cyc": 1, "ip_filtering": 1, "mtc": 1,
    "topa_multiple_entries": 1, "single_range_output": 1, "num_address_ranges": 2,
    "mtc_periods": 0x249, "cycle_thresholds": 0x3FFF, "psb_periods": 0x3F}


@dataclass(frozen=True)
class Processor:
    vendor: str = "GenuineIntel"
    family: int = 6
    model: int = 143
    flags: str = "vmx intel_pt"
    caps: Optional[Mapping[str, int]] = field(default_factory=MODERN_CAPS.copy)  # None: no PMU
    tsc_art_ratio: str = "200:2"
    max_nonturbo_ratio: int = 24


MODERN = Processor()
BROADWELL = Processor(model=61, caps=BROADWELL_CAPS, tsc_art_ratio="0:0")
AMD = Processor(vendor="AuthenticAMD", family=25, model=1, flags="svm", caps=None)
GUEST = Processor(flags="hypervisor", caps=None)


class Device:
    """A machine kept in `folder`. Without `cpus` it has as many processors as the real one.

    Each keyword of `scenario` sets a variable: stall="40-60" is PT_DEVICE_STALL=40-60.
    """

    def __init__(self, folder: Path, recording: Optional[Path] = None,
                 processor: Processor = MODERN, cpus: Optional[int] = None,
                 **scenario: object) -> None:
        self.root = folder / "machine"
        self.recording = recording
        self._describe(processor, cpus)
        self.log = self._write("log", "")
        self.log.chmod(0o666)
        variables: Dict[str, object] = {
            "root": self.root, "log": self.log, "recording": recording, **scenario}
        self.environment: Dict[str, str] = {
            **os.environ,
            **{f"PT_DEVICE_{name.upper()}": str(value)
               for name, value in variables.items() if value is not None},
            "SYSFS_PATH": str(self.root / "sys"),
            # A copy, since an ordinary user may be unable to read the build folder.
            "LD_PRELOAD": shutil.copy(LIBRARY, self.root),
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
        }
        if "paranoid" in scenario:
            self._write("proc/sys/kernel/perf_event_paranoid", f"{scenario['paranoid']}\n")
            self._write("proc/self/status", re.sub(r"CapEff:.*", "CapEff:\t0000000000000000",
                                                   Path("/proc/self/status").read_text()))

    def command(self, *command: object) -> List[object]:
        """A command that waits for the end of the replay, and then runs `command`."""
        return ["flock", self.recording, *(command or ["true"])]

    def logged(self, word: str) -> List[Dict[str, str]]:
        """The NAME=VALUE pairs of each line of the device's log that begins with `word`."""
        lines = [line.split() for line in self.log.read_text().splitlines()]
        return [dict(pair.split("=") for pair in line[1:]) for line in lines if line[0] == word]

    def _write(self, name: str, text: str) -> Path:
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def _describe(self, processor: Processor, cpus: Optional[int]) -> None:
        for name in ("online", "possible", "present"):
            name = f"sys/devices/system/cpu/{name}"
            self._write(name, f"0-{cpus - 1}\n" if cpus else Path("/", name).read_text())
        self._write("proc/cpuinfo", "".join(
            f"processor\t: {cpu}\nvendor_id\t: {processor.vendor}\n"
            f"cpu family\t: {processor.family}\nmodel\t\t: {processor.model}\n"
            f"model name\t: Simulated processor\nstepping\t: 8\n"
            f"flags\t\t: fpu tsc lm constant_tsc {processor.flags}\n\n"
            for cpu in range(cpus or os.cpu_count() or 1)))
        self._write("sys/bus/event_source/devices/software/type", "1\n")
        self._write("sys/bus/event_source/devices/tracepoint/type", "2\n")
        if processor.caps is None:
            return
        files = {"type": PMU_TYPE, "nr_addr_filters": processor.caps["num_address_ranges"],
                 "tsc_art_ratio": processor.tsc_art_ratio,
                 "max_nonturbo_ratio": processor.max_nonturbo_ratio,
                 **{f"format/{name}": f"config:{bits}" for name, bits in FORMAT.items()},
                 **{f"caps/{name}": f"{value:x}" for name, value in processor.caps.items()}}
        for name, value in files.items():
            self._write(f"sys/bus/event_source/devices/intel_pt/{name}", f"{value}\n")
