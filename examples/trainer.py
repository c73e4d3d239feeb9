"""Plain training against D-AR in transformers' own Trainer, on the default sweep's corpus and model."""

import sys

from transformers import Trainer, TrainingArguments

import raybias

preset = sys.argv[1] if len(sys.argv) > 1 else "laptop"
settings = {"training.weight_decay": 0.1}  # with the preset's 0.5, plain training has little bias left to remove

for name, recipe in {"ar": {}, "dar": {"dar": True}}.items():
    collator = raybias.Collator(recipe=recipe, preset=preset, settings=settings)
    model, positions = collator.load_model(), raybias.PositionCallback()
    trainer = Trainer(
        model,
        TrainingArguments(f"runs/trainer/{name}", **collator.training_arguments),
        data_collator=collator,
        train_dataset=collator.dataset,
        processing_class=collator.tokenizer,
        compute_loss_func=collator.loss,
        optimizers=collator.optimizers(model),
        callbacks=[positions],
    )
    trainer.train()
    print(name, "test EM by position:", {row.position: round(row.em, 1) for row in positions.scores["test"].rows})
