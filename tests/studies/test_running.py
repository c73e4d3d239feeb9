import json

import pytest


@pytest.mark.usefixtures("without_ray", "project")
def test_a_study_ends_in_its_figure_and_the_same_command_trains_nothing_again(llama, synthetic_folder, tmp_path, cli):
    arguments = ["study", "attention", f"model={llama.name}", f"corpus={synthetic_folder}", "training.steps=3"]
    first, again = cli(*arguments), cli(*arguments)
    assert again.stdout.strip().startswith("Figure 7")
    assert first.stdout.endswith(again.stdout)

    (folder,), (sweep,) = (list((tmp_path / "runs/studies").glob(name)) for name in ("attention-*", "sweeps/*"))
    trials = json.loads((sweep / "results.json").read_text())["trials"]
    assert [(trial["recipe"], bool(trial["mlflow_run_id"])) for trial in trials] == [("ar", True), ("dar", True)]
    head, _, noised = (line.split(",") for line in (folder / "figure-7.csv").read_text("utf-8-sig").splitlines())
    place = int(head[1].removeprefix("token "))
    assert noised[0] == "D-AR (still learning)"
    assert float(noised[1]) == trials[1]["analysis"]["attention_entropy"][place - 1]
    assert ("Best on val" not in first.stdout, list(sweep.glob("trials/*/checkpoints"))) == (True, [])
    assert (folder / "figure-7.pdf").is_file()
    assert "<h2>Figure 7" in (folder / "report.html").read_text()
