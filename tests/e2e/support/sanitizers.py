"""What cannot be tested in a build with sanitizers."""

import re

import pytest

from support.build import PTFLOW

needs_plain_allocator = pytest.mark.skipif(bool(re.search(rb"__[at]san_init", PTFLOW.read_bytes())),
                                           reason="a sanitizer manages memory in its own way")
