import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tensorgauge.config import ConfigError
from tensorgauge.core.units import parse_duration
from tensorgauge.daemon.features import Config, load_config
from tests.support import REPOSITORY
from tests.support.daemon import run_cli

EXAMPLE = (REPOSITORY / "examples/tensorgauge.yaml").read_text().replace("trainer", "entraîné")


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "c.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_config(path)

    return load


def scan(fields):
    return f"scans:\n  - {{name: a, path: src, {fields}}}\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_any_usual_encoding_and_line_end_reads_the_same(load, encoding, line_end):
    assert load(EXAMPLE.replace("\n", line_end).encode(encoding)) == load(EXAMPLE)


@pytest.mark.parametrize(
    "text", ["", "# nothing\n", "---\n...\n", "sampling:\nprobes:\nscans: {}\nprocesses: []\n---\n"]
)
def test_empty_files_and_sections_mean_the_defaults(load, text):
    assert load(text) == Config()


@pytest.mark.parametrize("name", ["no", "on", "3.10", "010", "12:30", "2026-13-45", "1e3", ".nan"])
def test_a_name_is_the_text_that_was_typed(load, name):
    assert load(f"scans:\n- name: {name}\n  path: .\n  every: 1h").scans[0].name == name


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("1h30m", 5400),
        ("1h 30m", 5400),
        ("500ms", 0.5),
        ("1.5s", 1.5),
        ("5 min", 300),
        ("2H", 7200),
    ],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


def test_no_break_spaces_from_a_web_page_are_spaces(load):
    pasted = EXAMPLE.replace("  ", "\u00a0 ").replace(": ", ":\u00a0").replace("- ", "-\u00a0")
    assert load(pasted) == load(EXAMPLE)


def test_a_name_that_the_locale_lacks_is_still_printed(tmp_path):
    (tmp_path / "c.yaml").write_text("scans: [{name: 模型, path: ., every: 1h}]", encoding="utf-8")
    done = run_cli("check-config", tmp_path / "c.yaml", env={"PYTHONIOENCODING": "latin-1"})
    assert r"scan \u6a21\u578b" in done.stdout


def test_anchors_and_merges_are_followed_and_can_be_overridden(load):
    config = load(
        "x-base: &base {path: src, every: 1h, timeout: 5s}\n"
        "scans:\n- {<<: *base, name: a}\n- {name: b, every: 2h, <<: [*base]}\n"
    )
    assert [(job.every, job.timeout) for job in config.scans] == [(3600, 5), (7200, 5)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_stray_byte_in_a_comment_leaves_the_names_whole(load, encoding):
    text = "scans: [{name: 模型”é, path: ., every: 1h}]\n"
    assert load(text.encode(encoding) + b"# it\x92s\n") == load(text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("name", ["€", "ñ", "ÉÉÉ µs", "½ …"])
def test_a_short_file_is_not_taken_for_another_encoding(load, encoding, name):
    text = f"# {name}\nscans: [{{name: {name}, path: ., every: 1h}}]"
    assert load(text.encode(encoding)).scans[0].name == name


def test_an_anchor_may_be_named_again(load):
    config = load("x-a: &d {interval: 2s}\nx-b: &d {<<: *d, peak_window: 30s}\nsampling: *d")
    assert (config.sampling.interval, config.sampling.peak_window) == (2, 30)


@pytest.mark.parametrize(
    ("comment", "encoding"),
    [("ひとつの設定", "shift-jis"), ("\ud800", "utf-16"), ("\ud800", "utf-32")],
)
def test_a_comment_that_cannot_be_decoded_does_no_harm(load, comment, encoding):
    text = f"# {comment}\nsampling: {{interval: 2s}}"
    assert load(text.encode(encoding, "surrogatepass")).sampling.interval == 2


def test_relative_paths_start_at_the_file(load, tmp_path):
    config = load(EXAMPLE + "  - {name: near, path: ./src, every: 1h}\n")
    assert config.scans[1].path == str(tmp_path / "src")
    assert config.probes[0].directory == str(tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "sampling:\n  intreval: 1s",
            ":2: sampling: unknown key 'intreval'; did you mean 'interval'",
        ),
        ("zzz: 1", ":1: unknown key 'zzz'; the keys here are sampling, processes"),
        ("sampling:\n\n  interval: 5", ":3: sampling.interval: bad value '5': expected a duration"),
        ("sampling: {interval: 1ms}", "bad value '1ms': must be at least 50ms"),
        ("sampling: {interval: 5m}", "'peak_window' (60s unless set) must be at least"),
        ("sampling: {interval:1s}", "put a space after 'interval:'"),
        ("sampling:\n  interval:1s", ":2: sampling: expected 'key: value', with a space"),
        ("processes: {max_pids: -1}", "processes.max_pids: bad value '-1': must be at least 0"),
        ("processes: {max_pids: 1.000}", "expected a whole number"),
        ("processes: {max_pids: [1]}", "expected one value"),
        ("processes: {pss: maybe}", "expected true or false"),
        ("processes: {workloads: [{name: a, cmdline: '('}]}", "not a regular expression"),
        ("processes: {workloads: [{name: other, cmdline: x}]}", "name: bad value 'other'"),
        ('processes: {workloads: [{name: a, cmdline: "a\\.py"}]}', "put single quotes around"),
        ("scans:\n  name: a", ":2: scans: expected a list"),
        ("scans:\n- {path: x, every: 1h}", ":2: scans[0]: needs a value for 'name'"),
        (scan("timeout: 1m"), "scans[0]: needs a schedule"),
        (scan("every: 1h, cron: '@daily'"), "not both"),
        (scan("cron: 0 0 31 2 *"), "bad value '0 0 31 2 *': bad day-of-month, so it could never"),
        (scan("cron: 0 0 * * * *"), "expected five fields"),
        (scan("cron: '@daily', timezone: Mars/Base"), "expected a time zone"),
        (scan("every: 1h, ruleset: clasic"), "did you mean 'classic'?"),
        (scan("every: 'https://me:pw@host'"), "bad value 'https://***@host'"),
        (
            scan("every: 1h") + "  - {name: a, path: x, every: 1h}",
            ":3: scans[1].name: bad value 'a'",
        ),
        ("scans:\n- cron: */5 * * * *", "put quotes around a value that starts with * or @"),
        ("scans:\n- cron: @daily", "put quotes around a value that starts with * or @"),
        (
            "sampling:\n  interval: 1s\n  interval: 2s",
            ":3: duplicate key 'interval', first on line 2",
        ),
        ("sampling:\n\tinterval: 1s", ":2: not valid YAML: a tab; use spaces"),
        ("```yaml\nscans: []\n```", ":1: not valid YAML: a Markdown fence"),
        ("scans: []\n---\nprobes: []", ":3: a second document"),
        ("scans: !!python/object:os.system x", "tags are not supported"),
        ("x-a: &a [*a]", "its anchor must come before it"),
        ("\na: " + "[" * 4000, ":2: nested deeper than the limit of 32 levels"),
        ("scans: *a", ":1: not valid YAML: found undefined alias 'a'; its anchor must come before"),
        ('scans:\n- path: "C:\\U20261225"', ":2: not valid YAML: a bad escape"),
        ("processes: {workloads: [{name: a, cmdline: '[[:digit:]]'}]}", r"use \d"),
        ("kubernetes: {api_url: 'http://:pw@host'}", "api_url: expected https://HOST:PORT"),
        ("a: \x01", ":1: holds the control character 0x01"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "is not a text file"),
    ],
)
def test_an_error_names_the_place_and_the_cause(load, text, message):
    with pytest.raises(ConfigError, match=r"c\.yaml") as error:
        load(text)
    assert message in str(error.value)


def test_a_file_past_a_limit_is_refused(load):
    laughs = "x-0: &a0 [x, x]\n" + "".join(
        f"x-{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
    )
    for text, limit in (("#" * (2**20 + 1), "1 MiB"), ("[" * 99_999, "32"), (laughs, "100,000")):
        with pytest.raises(ConfigError, match=f"limit of {limit}"):
            load(text)


@given(position=st.integers(0, len(EXAMPLE)), cut=st.integers(0, 9), insert=st.text(max_size=5))
def test_any_damage_gives_a_configuration_or_a_config_error(
    tmp_path_factory, position, cut, insert
):
    path = tmp_path_factory.getbasetemp() / "damaged.yaml"
    path.write_bytes((EXAMPLE[:position] + insert + EXAMPLE[position + cut :]).encode())
    with contextlib.suppress(ConfigError):
        assert isinstance(load_config(path), Config)


def test_check_config_says_what_the_example_asks_for():
    done = run_cli("check-config", REPOSITORY / "examples/tensorgauge.yaml")
    assert done.returncode == 0
    assert "probe word-count: at start, then every 5 min" in done.stdout


@pytest.mark.parametrize("command", [["check-config"], ["serve", "--config"]])
def test_a_bad_file_exits_2_without_a_traceback(tmp_path, command):
    done = run_cli(*command, tmp_path / "absent.yaml")
    assert done.returncode == 2
    assert (
        done.stderr == f"Error: {tmp_path}/absent.yaml: can't be read: No such file or directory\n"
    )
