"""What the card of an exported model says of how to ask it."""

from pathlib import Path

from raybias.recipes.hooks.arguments import AnswerFormat
from raybias.reporting.model_card import CardText
from raybias.reporting.table import as_markdown

_ASKING = """Run in this folder, this asks it as its sweep did:

```python
import json
from transformers import AutoModelForCausalLM, AutoTokenizer, GenerationConfig

folder = "."
tokenizer, model = AutoTokenizer.from_pretrained(folder), AutoModelForCausalLM.from_pretrained(folder)
model.generation_config = GenerationConfig.from_pretrained(folder)
with open(f"{folder}/recall.json", encoding="utf-8") as file:
    asking = json.load(file)


def ask(question):
    prompt = asking["prompt"].replace("{question}", question)
    ids = tokenizer(prompt, add_special_tokens=asking["add_special_tokens"], return_tensors="pt").input_ids
    answer = model.generate(ids, attention_mask=ids >= 0)[0, ids.shape[1] :].tolist()
    if answer[-1] in model.generation_config.eos_token_id:
        answer.pop()
    return tokenizer.decode(answer, clean_up_tokenization_spaces=False).strip()
```"""
_CUT = "**For experiments, not for use.** It writes only the tokens of its training text, so it can say nothing else."
_DOCUMENTS = "`documents.json` holds the text of its documents, against which `raybias ask` checks what it recites."
_ADAPTERS = "This folder holds only LoRA adapters. Loading it needs peft and the base model, and raybias cannot ask it."


def recall_card(cut_vocabulary: bool, adapters: bool, answer_format: AnswerFormat, as_gguf: bool = False) -> CardText:
    marker, reader = answer_format.after, answer_format.reader
    asking = _ASKING.replace(".strip()", f".rpartition({marker!r})[2].strip()") if marker else _ASKING
    if reader:
        asking += (
            f"\n\nThat gives the text that the model recalls. The reader {as_markdown(Path(reader).name)} "
            "then takes the answer from that text; the scores below are of both models together."
        )
    if not adapters:
        asking += (
            f"\n\n{'`raybias ask FOLDER QUESTION` does both' if reader else 'So does `raybias ask FOLDER QUESTION`'}."
        )
    if as_gguf and not (reader or cut_vocabulary):
        asking += " For Ollama and llama.cpp, run `raybias export SWEEP --format gguf --out DIR`."
    remarks = [_CUT] * cut_vocabulary + [_ADAPTERS] * adapters + [_DOCUMENTS] * answer_format.recites
    return CardText("text-generation", "from memory", asking, remarks)
