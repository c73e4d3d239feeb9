"""Models come from a hub on 127.0.0.1 that serves their files, and answers 404 to every listing."""

import hashlib
import json
import os
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import torch
from huggingface_hub import constants, hf_api
from huggingface_hub.utils import _http, httpx
from sentence_transformers import SentenceTransformer
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM, AutoTokenizer, modeling_utils
from transformers.utils import hub as transformers_hub

from raybias.corpus.text import embeddings
from raybias.doctor.node import check_hub
from raybias.errors import InputError, Unreachable
from raybias.io import offline
from raybias.io.downloads import NotDownloaded
from raybias.io.hub import ModelSource, find_model, load_by_name
from raybias.pretrained.reader.model_folder import FORMAT, stored_style

COMMIT = "c0ffee" * 6 + "0123"


class UnlistedHub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.server.answering.wait()
        if self.server.hangs_up:
            return
        name, resolve, rest = self.path.removeprefix("/some/").partition("/resolve/")
        path = self.server.models / name / rest.partition("/")[2]
        found = bool(resolve) and path.is_file()
        body = path.read_bytes() if found else b""
        self.send_response(200 if found else 404)
        if found or (resolve and not self.server.is_terse):
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header(
                *("ETag", hashlib.sha256(body).hexdigest()) if found else ("X-Error-Code", "EntryNotFound")
            )
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def weights(llama):
    return AutoModelForCausalLM.from_pretrained(llama.name).state_dict()


@pytest.fixture(scope="module")
def models(llama, weights, tmp_path_factory):
    root = tmp_path_factory.mktemp("hub")
    shutil.copytree(llama.name, root / "whole")
    for name in ("sharded", "bin", "sharded-bin"):
        shutil.copytree(llama.name, root / name, ignore=shutil.ignore_patterns("*.safetensors"))
    AutoModelForCausalLM.from_pretrained(llama.name).save_pretrained(root / "sharded", max_shard_size="30KB")
    assert len(list(root.glob("sharded/*.safetensors"))) > 1
    torch.save(weights, root / "bin/pytorch_model.bin")
    shard_of = {key: f"part-{number % 2}.bin" for number, key in enumerate(weights)}
    for shard in set(shard_of.values()):
        torch.save({key: weights[key] for key in weights if shard_of[key] == shard}, root / "sharded-bin" / shard)
    (root / "sharded-bin/pytorch_model.bin.index.json").write_text(json.dumps({"metadata": {}, "weight_map": shard_of}))
    (root / "whole/reader.json").write_text(json.dumps({"format": FORMAT, "unit": "sentence"}))
    return root


@pytest.fixture
def hub(models, tmp_path, monkeypatch):
    """Stands for HF_ENDPOINT and an empty HF_HOME, which the libraries read only when they are imported."""
    with ThreadingHTTPServer(("127.0.0.1", 0), UnlistedHub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        server.models, server.asked, server.hangs_up, server.converted = models, [], False, []
        server.is_terse = False
        server.answering = threading.Event()
        server.answering.set()
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        monkeypatch.setattr(offline, "_probes", {})
        endpoint = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", endpoint + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        for api in (hf_api.api, transformers_hub.hf_api()):
            monkeypatch.setattr(api, "endpoint", endpoint)
        monkeypatch.setattr(_http.time, "sleep", lambda _: None)  # between retries
        monkeypatch.setattr(modeling_utils, "auto_conversion", lambda name, **_: server.converted.append(name))
        monkeypatch.setenv("DISABLE_SAFETENSORS_CONVERSION", "0")
        yield server
        server.answering.set()
        server.shutdown()


def assert_loads(name, weights):
    source = find_model(name)
    assert source.revision == COMMIT
    assert source.tokenizer().decode(source.tokenizer().encode("Oslo", add_special_tokens=False)) == "Oslo"
    torch.testing.assert_close(source.load(AutoModelForCausalLM).state_dict(), weights, rtol=0, atol=0)
    return source


@pytest.mark.parametrize("name", ["whole", "sharded", "bin", "sharded-bin"])
def test_a_model_loads_with_no_listing_and_no_converter_and_then_offline(hub, weights, monkeypatch, name):
    assert_loads(f"some/{name}", weights)
    assert hub.converted == []
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert_loads(f"some/{name}", weights)


def test_a_loaded_model_asks_the_hub_for_no_kernels(llama):
    assert AutoModelForCausalLM.from_pretrained(llama.name).use_kernels, "transformers no longer asks for them"
    assert not llama.load(AutoModelForCausalLM).train().use_kernels
    assert not load_by_name(SentenceTransformer, llama.name)[0].auto_model.train().use_kernels


def test_a_worker_with_an_empty_cache_fetches_the_drivers_commit(hub, weights):
    model = ModelSource("some/bin", COMMIT).load(AutoModelForCausalLM)
    torch.testing.assert_close(model.state_dict(), weights, rtol=0, atol=0)
    # The first request only finds out whether the hub answers.
    assert (hub.converted, [path for path in hub.asked[1:] if "/resolve/main" in path]) == ([], [])


@pytest.mark.parametrize("name", ["whole", "bin"])
def test_a_cache_that_transformers_filled_is_enough_offline(hub, weights, monkeypatch, name):
    AutoTokenizer.from_pretrained(f"some/{name}")
    AutoModelForCausalLM.from_pretrained(f"some/{name}")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert assert_loads(f"some/{name}", weights).file("recall.json") is None
    assert find_model(f"some/{name}", download=False).revision == COMMIT


def test_an_exported_models_own_file_comes_from_the_hub(hub):
    assert stored_style(find_model("some/whole")).unit == "sentence"
    assert stored_style(find_model("some/bin")) is None


def test_a_config_alone_in_the_cache_is_not_a_downloaded_model(hub):
    AutoConfig.from_pretrained("some/whole")
    hub.asked.clear()
    for name in ("some/whole", "some/bin"):
        with pytest.raises(NotDownloaded):
            find_model(name, download=False)
    assert hub.asked == []


def test_the_encoder_loads_with_no_listing_and_no_converter(hub, models):
    from sentence_transformers import SentenceTransformer

    folder = models / "encoder"
    plain = SentenceTransformer(str(models / "whole"))
    plain.save(str(folder), create_model_card=False)
    torch.save(AutoModel.from_pretrained(folder).state_dict(), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    expected = plain.encode(["Oslo"], normalize_embeddings=True)
    assert embeddings.embed("some/encoder", ["Oslo"]) == pytest.approx(expected)
    assert hub.converted == []


def test_a_hub_that_hangs_up_is_named_at_every_step(hub):
    source = find_model("some/whole")
    hub.hangs_up = True
    for step in (lambda: find_model("some/bin"), source.tokenizer, source.fetch_weights):
        with pytest.raises(Unreachable, match="the hub cannot be reached"):
            step()


def go_silent(hub, monkeypatch):
    """As a new process finds a network that drops its packets."""
    hub.answering.clear()
    hub.asked.clear()
    for name, value in {"_probes": {}, "_SECONDS_IF_CACHED": 0.2, "_SECONDS_IF_NEEDED": 60}.items():
        monkeypatch.setattr(offline, name, value)


def test_after_a_download_a_silent_hub_is_asked_once_and_workers_are_told(hub, weights, cli, monkeypatch):
    assert "2 model(s) are ready" in cli("download", "model=some/sharded", "--model", "some/whole").stdout
    go_silent(hub, monkeypatch)
    assert_loads("some/sharded", weights)
    assert stored_style(find_model("some/whole")).unit == "sentence"
    assert (len(hub.asked), offline.offline_variables()) == (1, {"HF_HUB_OFFLINE": "1"})
    assert (constants.HF_HUB_OFFLINE, os.environ.get("HF_HUB_OFFLINE")) == (False, None)


def test_a_download_works_through_a_mirror_that_gives_no_reason_for_a_404(hub, cli, monkeypatch):
    hub.is_terse = True
    assert "1 model(s) are ready" in cli("download", "--model", "some/bin").stdout
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert "It is in the cache" in cli("download", "--model", "some/bin").stdout


def test_a_slow_hub_is_waited_for_if_the_cache_lacks_the_model(hub, weights, monkeypatch):
    go_silent(hub, monkeypatch)
    threading.Timer(0.5, hub.answering.set).start()
    assert_loads("some/whole", weights)


def test_a_missing_model_is_named_with_the_command_that_fetches_it(hub):
    hub.hangs_up = True
    for step in (find_model, lambda name: embeddings.embed(name, ["a"])):
        with pytest.raises(InputError, match=r"cannot be reached; .*`raybias download --model some/absent`"):
            step("some/absent")
    hub.hangs_up = False
    assert find_model("some/whole").revision == COMMIT


def test_a_refusing_proxy_is_named_unless_the_cache_has_the_model(hub, monkeypatch):
    def refuse(*_, **__):
        raise httpx.ProxyError("403 Forbidden")

    source = find_model("some/whole")
    monkeypatch.setattr(httpx.Client, "send", refuse)
    assert find_model("some/whole") == source
    with pytest.raises(Unreachable, match="the proxy refuses"):
        find_model("some/bin")


def test_a_missing_shard_is_named(models, tmp_path):
    shutil.copytree(models / "sharded-bin", tmp_path / "m", ignore=shutil.ignore_patterns("part-1.bin"))
    with pytest.raises(InputError, match=r"lacks part-1\.bin"):
        find_model(str(tmp_path / "m")).fetch_weights()


def test_a_models_own_code_never_runs(hub, models, tmp_path, monkeypatch):
    monkeypatch.setattr("builtins.input", lambda _: "y")
    folder = shutil.copytree(models / "whole", models / "coded")
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()\n")
    config = json.loads((folder / "config.json").read_text())
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    (folder / "config.json").write_text(json.dumps(config | own))
    for step in (
        lambda: find_model("some/coded"),
        lambda: ModelSource("some/coded", COMMIT).load(AutoModel),
        lambda: embeddings.embed("some/coded", ["a"]),
    ):
        with pytest.raises(InputError, match="custom code"):
            step()
    assert not (tmp_path / "ran").exists()


def test_the_doctor_asks_the_hub_itself_and_skips_it_offline(hub, monkeypatch):
    find_model("some/whole")
    assert (check_hub("some/whole").status, check_hub("some/absent").status) == ("ok", "failed")
    hub.hangs_up = True
    assert "the hub cannot be reached; check the network" in check_hub("some/whole").detail
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert check_hub("some/whole").status == "skipped"
