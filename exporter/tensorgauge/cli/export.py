from pathlib import Path

import click

from tensorgauge.alerts.export import dashboard_files, rule_files
from tensorgauge.alerts.settings import RuleSettings
from tensorgauge.config import load_settings
from tensorgauge.core.errors import InputError
from tensorgauge.core.reports import write_whole


@click.command("export")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path, file_okay=False))
@click.option(
    "--settings",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="Thresholds and selectors for the rules, as in deploy/rules/settings.yaml.",
)
@click.option("--only", type=click.Choice(["rules", "dashboards"]), help="Leave out the other.")
@click.option("--force", is_flag=True, help="Replace files that differ.")
def command(folder: Path, settings: Path | None, only: str | None, force: bool) -> None:
    """Write the Prometheus rules to DIR/rules and the Grafana dashboards to DIR/dashboards."""
    chosen = load_settings(settings, RuleSettings) if settings else RuleSettings()
    kinds = {
        "rules": rule_files(chosen) if only != "dashboards" else {},
        "dashboards": dashboard_files() if only != "rules" else {},
    }
    files = {
        folder / kind / name: text.encode()
        for kind, texts in kinds.items()
        for name, text in texts.items()
    }
    try:
        changed = [path for path in files if not path.exists() or path.read_bytes() != files[path]]
        if not force and (edited := [path for path in changed if path.exists()]):
            names = "".join(f"\n  {click.format_filename(path)}" for path in edited)
            raise InputError(f"nothing written; these differ, and --force replaces them:{names}")
        for path in changed:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_whole(path, files[path])
    except OSError as error:
        name = click.format_filename(error.filename or folder)
        raise InputError(f"can't write {name}: {error.strerror}") from None
    for path in files:
        click.echo(click.format_filename(path))
