"""A trained model as a folder: what plain transformers loads, and `recall.json`, which says how to ask it."""

import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from raybias.corpus.records import Corpus
from raybias.errors import InputError
from raybias.io.hub import EXPORTED_FILES, ModelSource
from raybias.io.storage import read_stored, write_json
from raybias.modeling.frozen_weights import add_adapters
from raybias.modeling.generation.batches import generation_config
from raybias.modeling.loading import initial_model, load_for_answering
from raybias.modeling.ollama import write_modelfile
from raybias.modeling.other_programs import complete_for_other_programs
from raybias.modeling.prompts import PLAIN_TEMPLATE, Prompts, as_trained
from raybias.modeling.saving import save_trained
from raybias.recipes.hooks.arguments import AnswerFormat
from raybias.strict import first_problem
from raybias.tasks.recall import earlier_formats
from raybias.tasks.recall.data import tokens
from raybias.tasks.recall.inference import evidence
from raybias.tasks.recall.inference.asker import Asker, AskingStyle, longest_answer, with_own_prompt
from raybias.tasks.spec import UNRECORDED, Work
from raybias.training.engines import saved_weights
from raybias.training.settings import Training

FORMAT = 1
_FILE = "recall.json"
_LONG_REPLY = 256  # tokens


def _trained_style(work: Work, weights: Callable[[], Mapping[str, Any]]) -> tuple[AskingStyle, dict[str, Any]]:
    """How a trial's model was asked in its sweep, and the files that its recipes keep with it."""
    settings = work.settings
    place = earlier_formats.tokens_folder(work, weights()) if work.inputs.name == UNRECORDED else work.inputs
    stored = earlier_formats.with_recipe_files(read_stored(place / tokens.MANIFEST, tokens.FORMAT))
    limit = settings.evaluation.max_new_tokens or stored["longest_answer"]
    style = AskingStyle(
        chat_template=settings.encoding.chat_template,
        evaluation=settings.evaluation.model_copy(update={"max_new_tokens": limit}),
        seed=settings.seed,
        swap=settings.encoding.swap,
        vocabulary=earlier_formats.vocabulary_in(place).tolist() if stored["cut_vocabulary"] else None,
        answer_format=AnswerFormat(**stored.get("answer_format", {})),
        free_length=not (settings.evaluation.max_new_tokens or stored["cut_vocabulary"]),
    )
    return style, {name.partition(".")[2]: value for name, value in stored.items() if name.endswith(".json")}


def export_trained(work: Work, corpus: Corpus, checkpoint: Path, folder: Path, merge: bool) -> AskingStyle:
    """Writes a trial's model, with what its recipes keep beside it. Returns how it is asked."""
    training = work.settings.training
    style, files = _trained_style(work, lambda: saved_weights(checkpoint, training.zero_stage))
    for name, value in files.items():
        write_json(folder / Path(name).name, value)
    if style.answer_format.recites:
        evidence.save_documents(corpus.documents, folder)
    export_model(work.source, checkpoint, training, style, folder, merge)
    return style


def export_model(
    source: ModelSource, checkpoint: Path, training: Training, style: AskingStyle, folder: Path, merge: bool = True
) -> None:
    """Writes the weights in their trained precision, or unmerged adapters, with the original's config and tokenizer."""
    lm = initial_model(source, training, style.seed, None, source.own_config())
    tokenizer = source.tokenizer()
    prompts = style.prompts(tokenizer)
    ends = [prompts.answer_end, prompts.document_end]
    generation = generation_config(ends, _room_to_talk(style, source), style.evaluation)
    if style.vocabulary:
        rows = np.arange(lm.get_input_embeddings().num_embeddings)
        generation.suppress_tokens = np.setdiff1d(rows, style.vocabulary).tolist()
    if not (style.chat_template and tokenizer.chat_template):
        tokenizer.chat_template = "{{ bos_token }}" * bool(prompts.prose("")) + PLAIN_TEMPLATE
    tokenizer.chat_template = as_trained(tokenizer.get_chat_template(), style.answer_format.prompt)
    lm.generation_config = generation
    setattr(lm.config, EXPORTED_FILES, [_FILE, *[evidence.FILE] * style.answer_format.recites])
    adapted = add_adapters(lm, training, source.revision) if training.lora_rank else None
    save_trained(lm, adapted, saved_weights(checkpoint, training.zero_stage), style.vocabulary, folder, merge)
    generation.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    complete_for_other_programs(folder, source)
    save_style(style, prompts, folder)
    if merge or adapted is None:
        write_modelfile(folder, prompts, generation)
    for weights_file in folder.glob("*.safetensors"):  # which only their owner may read, as they are saved
        shutil.copymode(folder / _FILE, weights_file)


def save_style(style: AskingStyle, prompts: Prompts, folder: Path) -> None:
    write_json(folder / _FILE, {"format": FORMAT, **prompts.format, "manner": style.model_dump()})


def load_asker(
    source: ModelSource,
    chat_template: bool | None = None,
    max_new_tokens: int | None = None,
    corpus: Corpus | None = None,
    reader: str | None = None,
    prompt: str | None = None,
) -> Asker:
    """Asks an exported model as its sweep did, but with room for this corpus's answers, and any other greedily."""
    style = _stored_style(source) or AskingStyle(first_line_only=True)
    if corpus and style.evaluation.max_new_tokens and not max_new_tokens:
        needed = longest_answer(style.prompts(source.tokenizer()), corpus) + style.answer_format.extra_tokens
        max_new_tokens = max(style.evaluation.max_new_tokens, needed)
    max_new_tokens = max_new_tokens or _room_to_talk(style, source)
    evaluation = style.evaluation.model_copy(update={"max_new_tokens": max_new_tokens} if max_new_tokens else {})
    template = style.chat_template if chat_template is None else chat_template
    style = style.model_copy(update={"evaluation": evaluation, "chat_template": template})
    if reader:
        if not style.answer_format.recites:
            raise InputError(f"--reader: model {source.name} recites no text for a reader to answer from")
        style = style.model_copy(update={"answer_format": style.answer_format.model_copy(update={"reader": reader})})
    tokenizer = source.tokenizer()
    if prompt is not None:
        style, tokenizer = with_own_prompt(style, tokenizer, prompt, as_turn=bool(chat_template))
    return Asker(load_for_answering(source, np.array(style.vocabulary) if style.vocabulary else None), tokenizer, style)


def _room_to_talk(style: AskingStyle, source: ModelSource) -> int | None:
    """A sweep stops a reply at the corpus's longest answer. In use, only a limit that the user set holds."""
    limit = style.evaluation.max_new_tokens
    if not limit or not style.free_length:
        return limit
    context = getattr(source.own_config().get_text_config(), "max_position_embeddings", None) or 2 * _LONG_REPLY
    return max(limit, min(_LONG_REPLY, context // 2))


def _stored_style(source: ModelSource) -> AskingStyle | None:
    path = source.exported_file(_FILE)
    if not path:
        return None
    try:
        return AskingStyle.model_validate(read_stored(path, FORMAT).get("manner"))
    except ValidationError as error:
        raise InputError(f"{path}: {': '.join(first_problem(error))}") from None
