"""A mark for tests of what Windows does not have."""

import sys

import pytest

posix_only = pytest.mark.skipif(
    sys.platform == "win32", reason="needs file modes, symlinks, pipes, fork or POSIX paths"
)
