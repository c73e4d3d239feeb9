"""A process counts only what its container, its pinning and its Slurm job allow."""

import os

import psutil
import pytest

from raybias.hardware import slurm
from raybias.hardware.capacity import cpus_allowed, memory_here
from raybias.ray_backend.cluster import node_resources

MB = 2**20


@pytest.mark.parametrize(
    ("line", "below", "limit", "held"),
    [("0::", "", "memory.max", "anon"), ("4:memory:", "memory", "memory.limit_in_bytes", "total_rss")],
    ids=["v2", "v1"],
)
@pytest.mark.parametrize("limited", ["", "slurm/job_7"], ids=["container", "job"])
def test_the_limit_of_any_group_above_the_process_bounds_its_memory(
    line, below, limit, held, limited, tmp_path, monkeypatch
):
    monkeypatch.setattr("raybias.hardware.capacity._CGROUP", tmp_path)
    monkeypatch.setattr("raybias.hardware.capacity._OWN_CGROUPS", tmp_path / "own")
    (tmp_path / "own").write_text(f"{line}/slurm/job_7/step_batch\n")
    (group := tmp_path / below / limited).mkdir(parents=True, exist_ok=True)
    (group / "memory.stat").write_text(f"{held} 300\nfile 500\n")
    (group / limit).write_text("1000\n")
    assert memory_here() == (1000, 700)
    (group / limit).write_text("max\n")
    assert memory_here()[0] == psutil.virtual_memory().total


@pytest.mark.parametrize(
    "variables",
    [{"MEM_PER_NODE": 800, "CPUS_PER_TASK": 1, "CPUS_ON_NODE": 4}, {"MEM_PER_CPU": 800, "CPUS_ON_NODE": 1}],
)
def test_ray_is_given_the_jobs_share_and_not_the_node(variables, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    assert node_resources() == {"num_cpus": 1, "object_store_memory": 200 * MB, "_memory": 600 * MB}


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="only Linux pins processes")
def test_a_process_pinned_to_one_core_counts_one():
    usual = os.sched_getaffinity(0)
    try:
        os.sched_setaffinity(0, {min(usual)})
        assert (cpus_allowed(), node_resources()["num_cpus"]) == (1, 1)
    finally:
        os.sched_setaffinity(0, usual)


@pytest.mark.parametrize(("said", "seconds"), [("4:05", 245), ("1-02:00:01", 93_601), ("UNLIMITED", None)])
def test_the_time_left_is_read_for_this_task_of_an_array(said, seconds, tmp_path, monkeypatch):
    (tmp_path / "squeue").write_text(f'#!/bin/sh\n[ "$3" = --jobs=7_2 ] && echo {said}\n')
    (tmp_path / "squeue").chmod(0o755)
    variables = {"PATH": tmp_path, "SLURM_JOB_ID": 7, "SLURM_ARRAY_JOB_ID": 7, "SLURM_ARRAY_TASK_ID": 2}
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    assert slurm.seconds_left() == seconds
