"""What results and model cards say of a closed-book trial."""

from raybias.reporting.model_card import CardText
from raybias.results.building import TaskResults
from raybias.results.traits import Wording

RECALL_RESULTS = TaskResults(
    Wording(
        baseline="AR",
        baseline_in_prose="plain training",
        token_budget="training.tokens",
        floors={"questions_only": "training on the questions alone"},
        heat_map={"recipe.noise_ratio": "noise ratio", "recipe.dropout_rate": "attention dropout"},
    )
)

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
_CUT = (
    "**For experiments, not for use.** Its vocabulary was cut to its corpus. It writes no other token, and raybias "
    "refuses a question that holds one. Plain transformers does not refuse, and answers such a question with nonsense."
)
_ADAPTERS = "This folder holds only LoRA adapters. Loading it needs peft and the base model, and raybias cannot ask it."


def recall_card(cut_vocabulary: bool, adapters: bool, marker: str = "") -> CardText:
    """The answer is what follows the `marker`, if there is one."""
    code = _ASKING.replace(".strip()", f".rpartition({marker!r})[2].strip()") if marker else _ASKING
    asking = code if adapters else f"{code}\n\nSo does `raybias ask FOLDER QUESTION`."
    return CardText("text-generation", "from memory", asking, [_CUT] * cut_vocabulary + [_ADAPTERS] * adapters)
