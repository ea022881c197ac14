"""Intel PT recordings whose truth is known, made without a processor that has PT.

    run = simulate([Thread(pid=100, tid=100, rounds=30)], Settings(cpus=2))
    write_recording(run, path)
    run.truth[100]      # what that thread did, in order
"""

from .container import write_recording
from .machine import Fault, Run, Settings, Thread, Truth, simulate
from .program import Program, branches_program

__all__ = ["Fault", "Program", "Run", "Settings", "Thread", "Truth", "branches_program",
           "simulate", "write_recording"]
