"""pytest as after a fresh install: pip's bytecode is there, but none that pytest rewrote."""

import sys

import pytest
from _pytest.assertion import rewrite

# Under another name it finds none, and the environment's cache stays for the other rows.
rewrite.PYC_TAIL = ".cold" + rewrite.PYC_TAIL
sys.exit(pytest.main())
