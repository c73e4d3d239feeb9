"""Training as a textbook writes it: one process, one sample at a time, no packing, full logits."""

import torch
from transformers import AutoModelForCausalLM


def plain_loss(lm, pieces):
    losses = []
    for piece in pieces:
        logits = lm(torch.tensor(piece.inputs).long()[None]).logits[0, -len(piece.labels) :]
        losses.append(torch.nn.functional.cross_entropy(logits, torch.tensor(piece.labels).long(), reduction="none"))
    return torch.cat(losses).mean()


def plain_training(folder, samples, batch_size, learning_rates, max_norm, weight_decay):
    lm = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    optimizer = torch.optim.AdamW(lm.parameters(), weight_decay=weight_decay)
    losses, norms = [], []
    for step, learning_rate in enumerate(learning_rates):
        optimizer.param_groups[0]["lr"] = learning_rate
        loss = torch.stack([plain_loss(lm, samples.at(step, slot)) for slot in range(batch_size)]).mean()
        optimizer.zero_grad()
        loss.backward()
        norms.append(float(torch.nn.utils.clip_grad_norm_(lm.parameters(), max_norm)))
        optimizer.step()
        losses.append(loss.item())
    return losses, norms, lm
