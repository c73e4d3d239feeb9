"""Removes the part of GPT-NeoX's key bias that cannot change an output.

Where the rotary embedding leaves a key's dimension alone, its bias adds one number to all of a query's scores, and
softmax ignores that. In Pythia the number reaches 75,000, so rounding it ruins bf16, and fused attention's gradient
even in fp32.
"""

from typing import Any


def drop_unrotated_key_bias(lm: Any) -> None:
    for module in lm.modules():
        if type(module).__name__ == "GPTNeoXAttention" and (bias := module.query_key_value.bias) is not None:
            bias.data = bias.data.clone()  # it may lie in a mapped file
            bias.data.view(-1, 3, module.head_size)[:, 1, module.rotary_ndims :] = 0
