"""Real llama.cpp and Ollama servers, each on a port of its own."""

import os
import socket
import subprocess
from contextlib import contextmanager

import requests
from tenacity import Retrying, stop_after_delay, wait_fixed


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@contextmanager
def _serving(command, port, ready, environment=None):
    address = f"http://127.0.0.1:{port}"

    def post(path, **asked):
        (reply := requests.post(address + path, json=asked)).raise_for_status()
        return reply.json()

    with subprocess.Popen(command, env=environment) as server:
        try:
            waiting = Retrying(stop=stop_after_delay(60) | (lambda _: server.poll() is not None), wait=wait_fixed(0.1))
            waiting(lambda: requests.get(address + ready).raise_for_status())
            yield post
        finally:
            server.terminate()


def llama_cpp(file):
    port = _free_port()
    return _serving(["llama-server", "-m", str(file), "--port", str(port), "-c", "512", "--jinja"], port, "/health")


def llama_cpp_replies(file, questions):
    """With the file's own template and way of sampling."""
    with llama_cpp(file) as post:
        asked = ([{"role": "user", "content": question}] for question in questions)
        replies = [post("/v1/chat/completions", messages=messages, max_tokens=256) for messages in asked]
    return [reply["choices"][0]["message"]["content"].strip() for reply in replies]


def ollama_replies(home, folder, questions):
    port = _free_port()
    environment = os.environ | {"HOME": str(home), "OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1"}
    with _serving(["ollama", "serve"], port, "/", environment) as post:
        subprocess.run(["ollama", "create", "mine"], cwd=folder, env=environment, check=True)
        asked = ([{"role": "user", "content": question}] for question in questions)
        replies = [post("/api/chat", model="mine", stream=False, messages=messages) for messages in asked]
    return [reply["message"]["content"].strip() for reply in replies]
