"""A whole sweep in one file. Copy it, change the model, the corpus or the search space, and run it with Python."""

import raybias

settings = {
    "name": "example",
    "model": "EleutherAI/pythia-14m",
    # A generated corpus. For your own, set "corpus" to a folder from `raybias corpus import` and drop these two lines.
    "synthlang": {"people": 220, "languages": 100, "val_people": 50, "test_people": 50},
    "encoding.cut_vocabulary": True,  # much faster on a CPU, but the model then writes only this corpus's tokens
    "recipe.question_share": 0.5,
    "training.steps": 1000,
    "training.learning_rate": 5e-4,
    "training.warmup_steps": 50,
    "training.beta2": 0.95,
    "training.precision": "fp32",
    "search.trials": 6,  # the first is the baseline: plain training
    "search.objective": "em_mean",
    "search.space": {
        "recipe.shuffle": [False, True],
        "recipe.dar": [False, True],
        "recipe.noise_ratio": {"low": 0.02, "high": 0.3, "log": True},
    },
}

sweep = raybias.run_sweep(settings=settings)  # into a new folder in runs/

print(sweep.leaderboard()[["name", "val_em_mean", "test_em_mean"]])
print(sweep.by_position().query("name == @sweep.best and split == 'test'"))
