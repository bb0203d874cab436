from pathlib import Path

import click

from tensorgauge import samples
from tensorgauge.cli.serve import listen_address_option, log_to_stderr
from tensorgauge.daemon.signals import SignalQueue


@click.command("demo")
@listen_address_option
def command(listen_address: str) -> None:
    """Serve, with a sample workload, probe and scan."""
    signals = SignalQueue()
    from tensorgauge.children.process import Command, worker_argv
    from tensorgauge.daemon.service import Daemon, DaemonOptions

    log_to_stderr("info")
    config_file = Path(samples.__file__).with_name("demo.yaml")
    daemon = Daemon(DaemonOptions(listen_address=listen_address, config_file=config_file), signals)
    trainer = Command(argv=worker_argv("samples"), request=b"{}", show_output=True)
    click.echo(f"Status page: {daemon.url}/\nMetrics:     {daemon.url}/metrics\nCtrl-C stops it.")
    child = daemon.supervisor.start("sample workload", trainer)
    child.receive(deadline=float("inf"))
    daemon.run()
