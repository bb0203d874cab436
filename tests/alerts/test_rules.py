import re
import subprocess

import numpy as np
import pytest
import yaml

from benchmarks.alert_accuracy import SUBJECTS
from benchmarks.alert_promtool import firing_minutes
from tensorgauge.alerts.export import rule_files
from tensorgauge.alerts.settings import RuleSettings
from tensorgauge.config import load_settings
from tests.alerts.promql import ALERTS, RULES, RULES_FOLDER, labels_in, unknown_labels
from tests.support import REPOSITORY
from tests.support.needs import need_program

CASES = sorted(RULES_FOLDER.glob("tests/*.test.yaml"))


def test_the_committed_rules_are_current():
    written = rule_files(load_settings(RULES_FOLDER / "settings.yaml", RuleSettings))
    committed = {path.name: path.read_text() for path in RULES_FOLDER.glob("*.rules.yaml")}
    assert committed == written, "run `make rules`"


def test_the_settings_file_gives_every_key_at_its_default():
    def keys(settings):
        values = {name: getattr(settings, name) for name in settings.__struct_fields__}
        return {k: keys(v) if hasattr(v, "__struct_fields__") else None for k, v in values.items()}

    def written(tree):
        return {key: written(v) if isinstance(v, dict) else None for key, v in tree.items()}

    path = RULES_FOLDER / "settings.yaml"
    assert load_settings(path, RuleSettings) == RuleSettings()
    assert written(yaml.safe_load(path.read_text())) == keys(RuleSettings())


@pytest.mark.parametrize("cases", CASES, ids=lambda path: path.name)
def test_promtool_cases(promtool, cases):
    done = subprocess.run([promtool, "test", "rules", cases], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_each_alert_has_a_case_that_fires_and_one_that_stays_quiet():
    covered = {
        (check["alertname"], bool(check.get("exp_alerts")))
        for path in CASES
        for case in yaml.safe_load(path.read_text())["tests"]
        for check in case.get("alert_rule_test", ())
    }
    assert covered == {(name, fires) for name in ALERTS for fires in (True, False)}


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.get("alert") or rule["record"])
def test_metrics_and_labels_are_in_the_catalog(rule):
    assert unknown_labels(rule["expr"]) == set()
    mentioned = re.findall(r"\$labels\.(\w+)", rule.get("annotations", {}).get("description", ""))
    assert set(mentioned) - labels_in(rule["expr"]) <= {"variant"}  # Shown where there is one.


def test_the_catalog_check_notices_mistakes():
    assert unknown_labels('sum by (gpuu) (tensorgauge_gpu_up{probe="x"})') == {"gpuu", "probe"}
    assert unknown_labels("tensorgauge_gpu_up and on (uid) tensorgauge_gpu_info") == {"uid"}
    with pytest.raises(KeyError):
        unknown_labels("rate(tensorgauge_gpu_upp[5m])")


def test_the_runbook_has_a_section_with_the_severity_of_each_alert():
    runbook = (REPOSITORY / "docs/alerts.md").read_text()
    sections = dict(re.findall(r"^### (Tensorgauge\w+)\n\n\*\*(\w+)\.\*\*", runbook, re.MULTILINE))
    assert sections == {name: rule["labels"]["severity"].title() for name, rule in ALERTS.items()}


@pytest.mark.parametrize("subject", SUBJECTS, ids=lambda subject: subject.file)
def test_one_day_of_each_shape_of_the_benchmark(subject):
    random = np.random.default_rng(0)
    days = {name: make(random) for name, make in subject.shapes.items()}
    starts = firing_minutes(
        need_program("promtool"),
        RULES_FOLDER / f"{subject.file}.rules.yaml",
        subject.alert,
        subject.series_of(days),
        24 * 60,
        subject.step,
    )
    assert set(starts) == {name for name, day in days.items() if day.onset}
    for name, (first, *_) in starts.items():
        assert 0 < first - days[name].onset <= subject.deadline
