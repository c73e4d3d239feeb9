"""Asks the user before their text is sent to a model's endpoint."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from raybias.errors import RunError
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
        terminal.say(f"Send your text to {chat.endpoint}? [y/N]")
        if not (yes := sys.stdin.readline().strip().lower() in ("y", "yes")):
            raise RunError("nothing was called")
    chat.allowed |= yes
    chat.check_allowed(", or pass --endpoint URL, or pass --yes to send your text to OpenAI")
