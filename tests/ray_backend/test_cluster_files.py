"""The cluster files, checked with no cloud and no cluster."""

import re
import socket
import subprocess

import kubernetes_validate
import pytest
import ray
import yaml

from raybias.config.presets import load_settings
from raybias.errors import InputError
from raybias.hardware.devices import Gpu
from raybias.modeling.memory import export_memory
from raybias.modeling.model_sizes import PRESET_MODELS
from raybias.ray_backend.capacity import _ASKED, of_file, with_addable
from raybias.ray_backend.cluster_file import read_cluster_file
from tests import tiny
from tests.commands import ROOT

AWS, OWN, KUBERAY = ROOT / "cluster.yaml", ROOT / "examples/own-machines.yaml", ROOT / "examples/kuberay-job.yaml"
LARGE = ROOT / "examples/cluster-70b.yaml"


@pytest.fixture(autouse=True)
def _empty_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))


@pytest.mark.parametrize("path", [AWS, OWN], ids=["aws", "own"])
def test_ray_accepts_the_file_which_installs_only_pinned_packages_and_serves_only_loopback(path):
    config = read_cluster_file(path, filled_in=False)
    commands = {command for key, listed in config.items() if key.endswith("_commands") for command in listed}
    for command in commands:
        subprocess.run(["bash", "-n", "-c", command], check=True)
    (install,) = [command for command in commands if "pip install" in command]
    assert install.endswith("-c ~/raybias-src/constraints.txt -e ~/raybias-src")
    assert re.findall(r"host[= ](\S+)", " ".join(commands)) == ["127.0.0.1"] * 2
    assert [source for source in config["file_mounts"].values() if not (ROOT / source).exists()] == []


def test_aws_would_accept_the_shape_of_each_request_for_a_machine():
    from botocore.session import Session
    from botocore.validate import validate_parameters

    shape = Session().get_service_model("ec2").operation_model("RunInstances").input_shape
    files = (read_cluster_file(path, filled_in=False) for path in (AWS, LARGE))
    for kind in (kind for config in files for kind in config["available_node_types"].values()):
        validate_parameters(kind["node_config"] | {"MinCount": 1, "MaxCount": 1}, shape)
        assert kind["node_config"]["InstanceType"] in shape.members["InstanceType"].enum


def test_the_policy_lets_the_head_pass_on_the_role_that_workers_ask_for():
    from ray.autoscaler._private.aws.config import DEFAULT_RAY_IAM_ROLE, DEFAULT_RAY_INSTANCE_PROFILE

    worker = read_cluster_file(AWS, filled_in=False)["available_node_types"]["gpu"]["node_config"]
    (statement,) = yaml.safe_load((ROOT / "examples/pass-role.json").read_text())["Statement"]
    assert worker["IamInstanceProfile"] == {"Name": DEFAULT_RAY_INSTANCE_PROFILE}
    assert (statement["Action"], statement["Resource"]) == (
        "iam:PassRole",
        f"arn:aws:iam::*:role/{DEFAULT_RAY_IAM_ROLE}",
    )


def test_the_aws_cluster_has_a_small_head_and_gpus_that_scale_from_zero():
    config = read_cluster_file(AWS, filled_in=False)
    capacity = of_file(config)
    assert [[node.gpus for node in nodes] for nodes in (capacity.running, capacity.addable)] == [[0], [4, 4]]
    assert config["available_node_types"]["gpu"]["min_workers"] == 0
    assert "," not in config["provider"]["availability_zone"]
    assert of_file(read_cluster_file(OWN, filled_in=False)) is None


def test_the_70b_file_differs_from_the_other_only_in_its_machines():
    usual, large = (read_cluster_file(path, filled_in=False) for path in (AWS, LARGE))
    differing = {key for key in usual if usual[key] != large[key]}
    assert differing == {"cluster_name", "max_workers", "metadata", "available_node_types"}


@pytest.mark.parametrize("preset", [*tiny.PUBLISHED, "wiki2023"])
def test_a_dry_run_estimates_each_paper_preset_on_a_cluster_that_holds_it(preset, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plan = cli("sweep", "--preset", preset, "--cluster", LARGE if "70b" in preset else AWS, "--dry-run").stdout
    assert "Warning" not in plan
    head = read_cluster_file(LARGE if "70b" in preset else AWS, False)["available_node_types"]["head"]["node_config"]
    size = PRESET_MODELS[load_settings(preset).model]
    assert (head["InstanceType"], export_memory(size) < 8 * 2**30) == ("m6i.xlarge", True)  # half of its memory
    assert head["BlockDeviceMappings"][0]["Ebs"]["VolumeSize"] * 2**30 > 100e9 + 20 * size.parameters
    assert re.findall(r"^Estimated (\w+): ", plan, re.MULTILINE) == ["traffic", "time", "price"]
    if preset == "llama2-7b":
        # Three passes over 6.74e9 weights of two bytes, of which a worker has a quarter.
        assert "Estimated traffic: 30.3 GB" in plan
        hours, dollars = re.search(r"and ([\d.]+) h in all.*\n.*\$(\d+)", plan).groups()
        assert float(dollars) == pytest.approx(float(hours) * (0.19 + 2 * 10.49), rel=0.05)


def test_what_a_running_gpu_answers_outranks_the_list():
    gpu = {"CPU": 8, "GPU": 1, "accelerator_type:A100": 1}
    (listed, asked) = with_addable("there", [gpu, gpu | {_ASKED: Gpu("A100", 80 * 2**30)}], {}).running
    assert (listed.gpu_memory, asked.gpu_memory) == (40 * 2**30, 80 * 2**30)


@pytest.mark.parametrize("started", [0, 1, 2])
def test_a_node_that_the_autoscaler_has_started_is_not_counted_twice(started):
    alive = [{"CPU": 2, "node:__internal_head__": 1}] + [{"CPU": 48.0, "GPU": 4.0}] * started
    capacity = with_addable("there", alive, read_cluster_file(AWS, filled_in=False))
    assert (sum(node.gpus for node in capacity.nodes), len(capacity.addable)) == (8, 2 - started)


def test_the_kuberay_job_has_valid_pods_our_version_of_ray_and_no_key():
    spec = yaml.safe_load(KUBERAY.read_text())["spec"]
    cluster = spec["rayClusterSpec"]
    for group in (cluster["headGroupSpec"], *cluster["workerGroupSpecs"]):
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "ray"}, **group["template"]}
        kubernetes_validate.validate(pod, kubernetes_validate.latest_version(), strict=True)
        (container,) = pod["spec"]["containers"]
        assert {entry["name"] for entry in container["env"]} == {"RAYBIAS_STORAGE", "RAY_USAGE_STATS_ENABLED"}
        assert "ephemeral-storage" in container["resources"]["limits"]
    assert [toleration["key"] for toleration in pod["spec"]["tolerations"]] == ["nvidia.com/gpu"]
    assert cluster["headGroupSpec"]["serviceType"] == "ClusterIP"
    assert (cluster["rayVersion"], cluster["authOptions"]) == (ray.__version__, {"mode": "token"})
    assert f"FROM rayproject/ray:{ray.__version__}-py311\n" in (ROOT / "examples/Dockerfile").read_text()
    _, script, _, preset = spec["entrypoint"].split()
    assert ((ROOT / script).is_file(), load_settings(preset).resources.device) == (True, "cuda")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (AWS.read_text(), r"c\.yaml:15: replace FILL-IN"),
        ("provider:\n\ttype: aws\n", r"c\.yaml:2: broken YAML"),
        ("model: gpt2\n", "names no provider"),
        (OWN.read_text().replace("FILL-IN", "x") + "max_wrokers: 2\n", "Ray refuses it: .*max_wrokers"),
    ],
    ids=["unfilled", "broken", "a preset", "misspelt"],
)
def test_a_file_that_cannot_work_is_refused_with_its_cause(tmp_path, text, message):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_cluster_file(tmp_path / "c.yaml")


@pytest.mark.parametrize("address", ["ray://127.0.0.1:10001", "http://ann:hunter2@127.0.0.1:8265", "http://"])
def test_an_address_that_is_no_dashboards_is_refused_and_not_quoted(address, cli):
    said = cli("doctor", "--cluster", address, status=2).stderr
    assert ("a Ray dashboard's address such as" in said, "hunter2" in said) == (True, False)


def test_a_dashboard_that_does_not_answer_is_named_and_none_is_sent_a_password(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{unheard.getsockname()[1]}"
        assert f"cannot reach Ray's dashboard at {address}" in cli("sweep", "--cluster", address, status=2).stderr
        secret = ["--preset", "smoke", "tracking.uri=http://ann:hunter2@127.0.0.1:5000"]
        assert "Ray would store its password" in cli("sweep", "--cluster", address, *secret, status=2).stderr
