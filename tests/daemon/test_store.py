from tensorgauge.core.errors import Failure, RunFailure
from tensorgauge.daemon.store import Store


def states(store):
    return [(s.name, s.up, s.sample, s.age) for s in store.state().sources]


def test_an_old_sample_is_withdrawn_until_a_fresh_one_comes():
    now = 0
    store = Store(clock=lambda: now)
    store.put_sample("a", "first", duration=0, lifetime=5)
    now = 5
    assert states(store) == [("a", True, "first", 5)]
    now = 6
    assert states(store) == [("a", False, None, 6)]
    store.put_sample("a", "second", duration=0, lifetime=5)
    assert states(store) == [("a", True, "second", 0)]


def test_an_error_withdraws_the_sample_at_once():
    store = Store(clock=lambda: 0)
    store.put_sample("a", "first", duration=0, lifetime=5)
    store.put_failure("a", Failure(RunFailure.ERROR, "broken"), duration=0)
    assert states(store) == [("a", False, None, 0)]


def test_a_source_with_nothing_to_report_has_no_series_unless_it_stalls():
    now = 0
    store = Store(clock=lambda: now)
    store.put_sample("a", None, duration=0, lifetime=5)
    assert states(store) == []
    now = 6
    assert states(store) == [("a", False, None, None)]
