"""The environment under which glibc reuses a training step's memory. Touching new memory can cost a third of a step."""

_TUNABLES = {
    "hugetlb": 1,  # huge pages, where the kernel gives them only on request
    # Aligning a tensor leaves small chunks beside it. Kept in these caches, they stop its place from being reused.
    "tcache_count": 0,
    "mxfast": 0,
}
KEEP_FREED_MEMORY = {
    "MALLOC_ARENA_MAX": "1",  # only the main arena can keep blocks as large as logits, and Ray trains in another thread
    "MALLOC_TRIM_THRESHOLD_": str(2**33),
    "MALLOC_MMAP_THRESHOLD_": str(2**30),
    "GLIBC_TUNABLES": ":".join(f"glibc.malloc.{name}={value}" for name, value in _TUNABLES.items()),
}
