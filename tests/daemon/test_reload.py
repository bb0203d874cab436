"""Reloads without a signal: by request, and when a mounted ConfigMap changes."""

import itertools

from tensorgauge.daemon.reload import Reloader
from tensorgauge.daemon.store import Store
from tensorgauge.daemon.watch import FileWatch
from tests.support.volumes import write_volume

SCAN = "scans: [{name: %s, path: absent, every: 1h}]"


def repos(metrics):
    return {sample.labels["repo"] for sample in metrics.samples if "repo" in sample.labels}


def test_the_reload_route_exists_only_when_asked_for(start_daemon):
    reply = start_daemon().request("/-/reload", "POST")
    assert (reply.status, b"--web.enable-lifecycle" in reply.body) == (404, True)


def test_the_reload_route_answers_with_the_outcome(start_daemon):
    daemon = start_daemon(SCAN % "old", "--web.enable-lifecycle")
    daemon.config_file.write_text(SCAN % "new")
    assert daemon.request("/-/reload").status == 405
    assert repos(daemon.scrape()) == {"old"}
    assert daemon.request("/-/reload", "POST").status == 200
    assert repos(daemon.scrape()) == {"new"}
    daemon.config_file.write_text("scnas: []")
    reply = daemon.request("/-/reload", "PUT")
    assert (reply.status, b"did you mean 'scans'" in reply.body) == (500, True)
    assert repos(daemon.scrape()) == {"new"}


def test_a_changed_config_map_is_picked_up(start_daemon, tmp_path):
    write_volume(tmp_path, {"mounted.yaml": SCAN % "old"})
    daemon = start_daemon(None, "--config", tmp_path / "mounted.yaml", "--config.watch")
    write_volume(tmp_path, {"mounted.yaml": SCAN % "new"})
    daemon.scrape_until(lambda metrics: repos(metrics) == {"new"})


def test_an_optional_file_may_be_broken_at_start(start_daemon):
    daemon = start_daemon("scnas: []", "--config.optional")
    assert daemon.scrape().value("config_last_reload_successful") == 0
    assert "did you mean 'scans'" in daemon.log
    daemon.reload(SCAN % "mended")
    metrics = daemon.scrape()
    assert (repos(metrics), metrics.value("config_last_reload_successful")) == ({"mended"}, 1)


def test_an_unforeseen_error_in_one_part_is_reported_and_spares_the_next():
    store, reloaded = Store(), []
    reloader = Reloader(store, signals=None)
    reloader.add("first", lambda: 1 / 0, list)
    reloader.add("second", lambda: reloaded.append(True), list)
    reloader.reload_all()
    assert ("ZeroDivisionError" in store.state().reload.error, reloaded) == (True, [True])


def test_a_change_counts_once_and_only_when_the_file_is_at_rest(tmp_path):
    file = tmp_path / "file"
    watch = FileWatch(lambda: [file], itertools.count().__next__)
    assert not watch.has_changed()
    for text in ("half", "half and the rest"):
        file.write_text(text)
        assert not watch.has_changed()
    assert watch.has_changed()
    watch.mark_read()
    assert not watch.has_changed()
