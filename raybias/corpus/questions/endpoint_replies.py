"""A model's reply, and how it is read from a chat completion as servers really send one."""

import json
import re
from dataclasses import dataclass
from typing import Any

_THOUGHTS = re.compile(r".*(?:</think(?:ing)?>|\[/THINK\])|\s*(?:<think(?:ing)?>|\[THINK\]).*", re.DOTALL)
_FENCED = re.compile(r"```(?:[\w-]*[ \t]*\r?\n)?((?:(?!```).)*)(?:```)?", re.DOTALL)
_BROKEN_OFF = ("error", "abort", "insufficient_system_resource")


@dataclass(frozen=True)
class Reply:
    text: str  # as the model wrote it
    fault: str | None = None  # "empty", "cut off", "refused", "malformed" or too long

    @property
    def answer(self) -> str:
        """The text without the thoughts before it, or a code fence around it.

        Some chat templates open the thoughts themselves, and a reply that is cut off never closes them.
        """
        thoughts = _THOUGHTS.match(self.text)
        text = self.text[thoughts.end() if thoughts else 0 :].strip()
        fenced = _FENCED.fullmatch(text)
        return fenced[1].strip() if fenced else text


def read_completion(body: str) -> Reply | None:
    """None for what is no reply of the model's, such as a proxy's page or a generation that broke off."""
    try:
        choice = json.loads(body)["choices"][0]
        message, finish = choice["message"], choice.get("finish_reason")
        text, refusal = _parts(message.get("content"), "text"), _parts(message.get("content"), "refusal")
        if finish in _BROKEN_OFF or choice.get("error"):
            return None
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
    if text != text.encode(errors="ignore").decode():
        return Reply("", "malformed")
    if refusal or message.get("refusal") or finish == "content_filter":
        return Reply(text, "refused")
    if finish in ("length", "model_length"):
        return Reply(text, "cut off")
    return Reply(text, None if Reply(text).answer else "empty")


def _parts(content: Any, kind: str) -> str:
    """Content is a string or a list of typed parts. Parts of other types hold thoughts or images."""
    listed = content if isinstance(content, list) else [content or ""]
    parts = [{"text": part} if isinstance(part, str) else part for part in listed]
    return "".join(part[kind] for part in parts if part.get("type", "text") in (kind, f"output_{kind}")).strip()
