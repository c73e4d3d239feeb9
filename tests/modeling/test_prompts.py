import pytest

from raybias.errors import InputError
from raybias.modeling.prompts import Prompts
from tests import tiny


def template(question, answer, generation):
    """A template from what stands before each turn's content, and what prompts an answer."""
    return (
        f"{{% for m in messages %}}{{% if m.role == 'user' %}}{question}{{{{ m.content }}}}{{% else %}}{answer}"
        f"{{{{ m.content }}}}</s>{{% endif %}}{{% endfor %}}{{% if add_generation_prompt %}}{generation}{{% endif %}}"
    )


def test_without_a_template_prompts_are_plain(tokenizer):
    prompts = Prompts(tokenizer)
    assert tokenizer.decode(prompts.question("Where?")) == "<s>Q: Where?\nA:"
    assert tokenizer.decode(prompts.answer("Oslo")) == " Oslo</s>"
    assert tokenizer.decode(prompts.title("Ship") + prompts.sentence("One.") + prompts.sentence("Two.")) == (
        "<s> Ship\n One. Two."
    )


def test_a_question_is_framed_as_the_chat_template_frames_it():
    tokenizer = tiny.tokenizer(tiny.CHAT)
    prompts = Prompts(tokenizer)
    turn = [{"role": "user", "content": "Where?"}]
    assert prompts.question("Where?") == tokenizer.apply_chat_template(turn, add_generation_prompt=True)["input_ids"]
    assert tokenizer.decode(prompts.answer("Oslo")) == "Oslo<|end|>"
    assert tokenizer.decode(Prompts(tokenizer, use_chat_template=False).question("Where?")) == "<s>Q: Where?\nA:"


@pytest.mark.parametrize(
    ("chat", "adds_start"), [(tiny.CHAT, True), (tiny.CHAT, False), (tiny.CHAT.replace("{{ bos_token }}", ""), True)]
)
def test_there_is_one_start_token_whoever_adds_it(chat, adds_start):
    ids = Prompts(tiny.tokenizer(chat, adds_start)).question("Where?")
    assert (ids[0], ids.count(0)) == (0, 1)


@pytest.mark.parametrize(("opening", "labelled"), [(" Bot: ", " Oslo</s>"), (" Bot: O", "slo</s>")])
def test_labels_cover_only_the_answer_when_the_prompt_is_no_token_prefix(opening, labelled):
    tokenizer = tiny.tokenizer(template("User: ", opening, opening))
    answer = labelled.removesuffix("</s>").strip()
    prompt = tokenizer.encode(f"User: Where?{opening}")
    assert tokenizer.encode(f"User: Where?{opening}{answer}")[: len(prompt)] != prompt
    prompts = Prompts(tokenizer)
    assert tokenizer.decode(prompts.answer(answer)) == labelled
    assert (
        tokenizer.decode(prompts.question("Where?") + prompts.answer(answer)) == f"<s>User: Where?{opening}{answer}</s>"
    )


@pytest.mark.parametrize(
    ("chat", "reason"),
    [
        (template("User: ", " Bot: ", " Bot: <think>"), "one way for training and another for generation"),
        ("{{ raise_exception('needs a system turn') }}", "needs a system turn"),
        ("nothing", "does not repeat the question"),
    ],
)
def test_a_template_that_cannot_be_trained_on_is_refused_with_the_reason(chat, reason):
    with pytest.raises(InputError, match=f"{reason}.*encoding.chat_template=false"):
        Prompts(tiny.tokenizer(chat))


def test_special_tokens_in_a_wording_are_those_that_transformers_reads():
    tokenizer = tiny.tokenizer()
    prompts = Prompts(tokenizer, wording="<|user|>{question}<|end|>")
    assert prompts.question("Plain?") == tokenizer.encode(prompts.format["prompt"].format(question="Plain?"))
    assert prompts.question("Is <|end|> one?").count(tokenizer.convert_tokens_to_ids("<|end|>")) == 1


def test_special_tokens_in_a_users_text_stay_text():
    tokenizer = tiny.tokenizer(tiny.CHAT)
    prompts, text = Prompts(tokenizer), "Is </s> like <|end|>?"

    def specials(ids):
        return [token for token in ids if token < len(tiny.SPECIALS)]

    assert specials(prompts.sentence(text)) == []
    assert specials(prompts.answer(text)) == [prompts.answer_end]
    assert specials(prompts.question(text)) == specials(prompts.question("Plain?"))
    assert text in tokenizer.decode(prompts.question(text))
