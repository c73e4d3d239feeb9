"""The names of the files that a sweep writes, by which `--overwrite` tells them from the user's.

Many workers write a sweep over time, so it keeps no record of its own. Its corpus, tokens and model each keep one, and
their names here serve only for sweeps from before there were records. `users_files` looks past the names.
"""

from raybias.training.checkpoint_files import CHECKPOINT_FILES

_CORPUS = r"corpus\.json|(documents|questions)/\d+\.parquet"
_ARRAYS = (
    "titles|sentences|documents|questions|answers|val_prompts|test_prompts|vocabulary|ordinary"
    "|versions|question_groups|quizzes|quiz_questions|quiz_answers"
)
_TOKENS = rf"(tokens|rewrites)\.json|({_ARRAYS})(\.offsets)?\.npy"
_TRIAL = (
    r"(trial|outcome|history)\.json|stop|predictions/(val|test|val-step-\d+)\.jsonl"
    rf"|checkpoints/(step-\d+|partial)/({CHECKPOINT_FILES})"
)
_MODEL = (
    r"README\.md|by_position\.png|(recall|reader|config|generation_config)\.json"
    r"|model(-\d{5}-of-\d{5})?\.safetensors|model\.safetensors\.index\.json"
    r"|(tokenizer|tokenizer_config|special_tokens_map|added_tokens|vocab)\.json|(vocab|merges)\.txt"
    r"|(tokenizer|spiece|sentencepiece\.bpe)\.model|chat_template\.jinja"
)
_TRIAL_NAME, _TOKENS_NAME = r"\d{2,}-[^/]+", "[0-9a-f]{16}"

SWEEP_FILES = (
    r"(sweep|results|remote)\.json|by_position\.png|sweep\.log|report\.html|retrieval\.jsonl"
    rf"|corpus/({_CORPUS})|tokens/{_TOKENS_NAME}/({_TOKENS})|model/({_MODEL})"
    rf"|trials/{_TRIAL_NAME}/({_TRIAL})|refits/{_TRIAL_NAME}/({_TRIAL}|tokens/({_TOKENS}))"
)
RECORDED_FOLDERS = rf"corpus|model|tokens/{_TOKENS_NAME}|refits/{_TRIAL_NAME}/tokens"
