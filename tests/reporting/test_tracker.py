import pytest

from raybias.reporting.store import Tracking
from raybias.reporting.tracker import Tracker


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return Tracking(uri=str(tmp_path_factory.mktemp("store") / "mlflow.db"))


def test_a_run_is_continued_if_the_store_has_it_and_replaced_if_not(store):
    tracker = Tracker(store)
    run_id = tracker.start_sweep("sweep", None, {"seed": 0})
    tracker.end(run_id, "interrupted")
    assert tracker.start_sweep("sweep", run_id, {}) == run_id
    assert tracker.start_sweep("sweep", "0" * 32, {}) not in (None, run_id, "0" * 32)
    assert tracker.failure is None


def test_a_store_that_fails_is_reported_without_its_password_and_stops_nothing(store, monkeypatch):
    def fail(*_, **__):
        raise OSError("postgresql://ann:hunter2@127.0.0.1/runs is down")

    tracker = Tracker(store)
    run_id = tracker.start_sweep("sweep", None, {})
    monkeypatch.setattr("mlflow.MlflowClient.log_batch", fail)
    tracker.log(run_id, 1, train={"loss": 1.0})
    assert tracker.failure == "OSError: postgresql://***@127.0.0.1/runs is down"
