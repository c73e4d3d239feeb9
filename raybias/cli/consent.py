"""Asks the user before their text is sent to a model's endpoint, and before a long job."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from raybias.errors import InputError, RunError
from raybias.reporting.terminal import Terminal

if TYPE_CHECKING:
    from raybias.corpus.questions.endpoint import Chat

Endpoint = Annotated[
    str | None, typer.Option(metavar="URL", help="[default: OPENAI_BASE_URL, else OpenAI's once you agree]")
]
Yes = Annotated[bool, typer.Option("--yes", help="Send the text without asking; to OpenAI, if no endpoint is named.")]


def get_consent(terminal: Terminal, chat: "Chat", yes: bool, ask_always: bool = False) -> None:
    """Naming an endpoint is consent. With `ask_always`, a user at a terminal confirms the cost all the same."""
    if not yes and sys.stdin.isatty() and (ask_always or not chat.allowed):
        _ask(terminal, f"Send your text to {chat.endpoint}?", "nothing was called")
        yes = True
    chat.allowed |= yes
    chat.check_allowed(", or pass --endpoint URL, or pass --yes to send your text to OpenAI")


def confirm_long_job(terminal: Terminal, yes: bool, how_long: str) -> None:
    if yes:
        return
    if not sys.stdin.isatty():
        raise InputError(f"{how_long}; to start it, add --yes")
    _ask(terminal, "Start?", "nothing was started")


def _ask(terminal: Terminal, question: str, if_refused: str) -> None:
    terminal.say(f"{question} [y/N]")
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise RunError(if_refused)
