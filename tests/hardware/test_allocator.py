import os
import platform
import subprocess
import sys

import pytest

from raybias.hardware.allocator import KEEP_FREED_MEMORY

_STEPS = """
import resource, torch
before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
places = {torch.ones(2**24).data_ptr() // 2**25 for step in range(30)}
print(len(places), resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""


def places_and_page_faults(settings):
    return map(int, subprocess.check_output([sys.executable, "-c", _STEPS], env=os.environ | settings).split())


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc reads these settings")
def test_a_freed_tensors_memory_serves_the_next():
    places, faults = places_and_page_faults(KEEP_FREED_MEMORY)
    _, usual_faults = places_and_page_faults({})
    assert places <= 2
    assert faults < usual_faults / 5
