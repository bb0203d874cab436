"""The pages on installing say what the product takes and gives."""

import re

import yaml

from tensorgauge import __version__
from tensorgauge.daemon.catalog import METRICS
from tensorgauge.daemon.features import load_config
from tests.support import REPOSITORY
from tests.support.kubernetes import of_kind, render


def page(name):
    return (REPOSITORY / "docs" / name).read_text()


def test_the_names_that_other_exporters_map_to_exist():
    rows = [line.split("|") for line in page("other-exporters.md").splitlines()]
    cells = " ".join(row[3] for row in rows if len(row) == 6)
    named = set(re.findall(r"\b(?:gpu|process)_\w+", cells))
    declared = {m.name.removeprefix("tensorgauge_") for m in METRICS.values()}
    assert len(named) > 20
    assert named <= declared


def test_the_examples_of_values_render_and_load(tmp_path):
    text = page("install.md") + page("security.md")
    examples = map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", text, re.DOTALL))
    values = [example for example in examples if {"podMonitor", "runner"} & set(example)]
    objects = render({key: value for example in values for key, value in example.items()})
    by_name = {found["metadata"]["name"]: found for found in of_kind(objects, "ConfigMap")}
    file = tmp_path / "tensorgauge.yaml"
    file.write_text(by_name["tensorgauge-runner"]["data"][file.name])
    assert (len(values), len(load_config(file).probes)) == (3, 2)


def test_the_image_has_the_current_version():
    assert set(re.findall(r"tensorgauge:([\d.]+)", page("install.md"))) == {__version__}
