import os
import platform
import subprocess
import sys

import pytest

from raybias.io.allocator import KEEP_FREED_MEMORY

_COUNT_PLACES = "import torch; print(len({torch.empty(2**24).data_ptr() // 2**25 for step in range(50)}))"


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc reads these settings")
def test_a_freed_tensors_memory_serves_the_next():
    places = subprocess.check_output([sys.executable, "-c", _COUNT_PLACES], env=os.environ | KEEP_FREED_MEMORY)
    assert int(places) <= 2
