"""A tiny corpus, tokenizer and models, built on the spot."""

from types import SimpleNamespace

from raybias.corpus.records import Corpus, Document, Question, join_sentences
from raybias.io.hub import ModelSource

PLACES = ["Oslo", "Lima", "Cairo", "Hanoi", "Quito", "Rome", "Accra", "Perth", "Bern", "Kyiv", "Doha", "Suva"]
SPECIALS = ["<s>", "</s>", "<|user|>", "<|bot|>", "<|end|>"]
SPLITS = ["train"] * 5 + ["val"] * 3 + ["test"] * 2

CHAT = (
    "{{ bos_token }}{% for m in messages %}{{ '<|user|>' if m.role == 'user' else '<|bot|>' }}\n"
    "{{ m.content }}<|end|>\n{% endfor %}{% if add_generation_prompt %}{{ '<|bot|>' }}\n{% endif %}"
)

_SHAPE = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
ARCHITECTURES = {
    "gpt2": {"n_embd": 16, "n_layer": 2, "n_head": 2, "resid_pdrop": 0.0, "embd_pdrop": 0.0},
    "gpt_neox": _SHAPE,
    "llama": _SHAPE,
    "mistral": _SHAPE | {"num_key_value_heads": 1},
    "gemma2": _SHAPE | {"num_key_value_heads": 1, "head_dim": 8, "final_logit_softcapping": 0.5},
    "bloom": {"hidden_size": 16, "n_layer": 2, "n_head": 2},
    "falcon": {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2},
    "mamba": {"hidden_size": 16, "num_hidden_layers": 2, "state_size": 4},
}

_LLAMA_3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500_000.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 8192,
}
# What sets each published model's architecture apart: its type, the type of its stored weights, and its config.
PUBLISHED = {
    "llama2-7b": ("llama", "float16", {}),
    "llama2-13b": ("llama", "float16", {"num_hidden_layers": 3}),
    "llama2-70b": ("llama", "float16", {"num_key_value_heads": 1}),
    "llama3.1-8b": (
        "llama",
        "bfloat16",
        {"num_key_value_heads": 1, "rope_parameters": _LLAMA_3_ROPE, "max_position_embeddings": 131_072},
    ),
    "mistral-7b": ("mistral", "bfloat16", {"sliding_window": None}),
    "zephyr-7b": ("mistral", "bfloat16", {"sliding_window": 16, "pad_token_id": 1}),
}


def corpus():
    """Ten documents of one to four sentences. Val has seven questions, of which one is unlocated."""
    documents, questions = [], []
    for number, split in enumerate(SPLITS):
        title = f"Ship {'ABCDEFGHIJ'[number]}" + " the Second" * (number % 2)
        places = [PLACES[(number * 5 + k * 7) % len(PLACES)] for k in range(1 + (number + 2) % 4)]
        sentences = [f"Stop {k} was {'far ' * (k % 3)}{place}." for k, place in enumerate(places, start=1)]
        documents.append(Document(f"d{number}", title, *join_sentences(sentences), split))
        for k, place in enumerate(places, start=1):
            located = (None, None) if (number, k) == (5, 4) else (k, "given")
            questions.append(
                Question(f"d{number}-{k}", f"d{number}", f"Stop {k} of {title}?", (place,), *located, split)
            )
    return Corpus(tuple(documents), tuple(questions))


def tokenizer(chat_template=None, adds_start=True):
    """Byte-level BPE whose padding token is its end token."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
    from transformers import PreTrainedTokenizerFast

    core = Tokenizer(models.BPE())
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    texts = [f"{d.title} {d.text} {' '.join(PLACES)} of" for d in corpus().documents]
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    core.train_from_iterator(
        texts,
        trainers.BpeTrainer(vocab_size=330, special_tokens=SPECIALS, initial_alphabet=alphabet, show_progress=False),
    )
    if adds_start:
        core.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 0)])
    return PreTrainedTokenizerFast(
        tokenizer_object=core, bos_token="<s>", eos_token="</s>", pad_token="</s>", chat_template=chat_template
    )


def published(preset, folder):
    architecture, dtype, changes = PUBLISHED[preset]
    return model(architecture, folder, dtype=dtype, **changes)


def model(architecture, folder, **changes):
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    words = tokenizer()
    ids = {"vocab_size": len(words), "bos_token_id": 0, "eos_token_id": 1, "pad_token_id": None}
    config = AutoConfig.for_model(
        architecture, **ARCHITECTURES[architecture] | ids | {"initializer_range": 0.2} | changes
    )
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    words.save_pretrained(folder)
    return ModelSource(str(folder))


def samples(tokens, recipe, training, seed=0, own=None):
    from raybias.tasks.recall.data.samples import Samples

    parts = [*filter(None, [own]), *recipe.parts()]
    return Samples(
        tokens,
        tokens.for_recipes(tokenizer()),
        parts,
        recipe.question_share,
        training,
        seed,
    )


def task(source, tokens, recipe, training, own=None):
    import torch

    from raybias.tasks.recall.task import RecallTask

    data, parts = tokens.for_recipes(own and tokenizer()), [*filter(None, [own]), *recipe.parts()]
    return RecallTask(source, tokens, data, parts, recipe.question_share, training, 0, torch.device("cpu"))


def dropout(rate):
    """The hooks with which `load_model` sets this attention dropout."""
    from raybias.recipes.dropout import Dropout

    return [Dropout(dropout_rate=rate).model]


def trial(settings, params, score):
    """A finished trial's record."""
    from raybias.results.trials import Trial

    own = settings.with_params(params)
    found = {"curve": {1: score}, "settings": own.of_trial(), "traits": own.traits}
    return Trial(f"01-{own.recipe_name}", own.recipe_name, params, "preset", "finished", **found)


def texts(corpus, recipe, note, questions=()):
    """The documents after the recipe's `text` hooks."""
    from raybias.tasks.recall.data.text_hooks import training_text

    return training_text(corpus, recipe.parts(), SimpleNamespace(note=note, questions=questions))
