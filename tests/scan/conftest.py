import pytest

from tensorgauge.scan.engine import scan
from tensorgauge.scan.options import ScanOptions
from tensorgauge.scan.tree import LocalTree


@pytest.fixture(autouse=True)
def cache_folder(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("TENSORGAUGE_CACHE_DIR", str(folder))
    return folder


@pytest.fixture
def write_tree(tmp_path_factory):
    """Makes a new folder from names and contents."""

    def write(files):
        root = tmp_path_factory.mktemp("tree")
        for name, content in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return root

    return write


@pytest.fixture
def scan_files(write_tree):
    def scan_files(files, **options):
        return scan(LocalTree(write_tree(files)), ScanOptions(**options), use_cache=False)

    return scan_files
