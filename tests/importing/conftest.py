import logging

import pytest


@pytest.fixture
def write(tmp_path):
    """Saves text or bytes under a name, and returns the path."""

    def save(content, name="table.tsv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def told(caplog):
    """`told.text` is what the import has said."""
    caplog.set_level(logging.INFO, "coexa")
    return caplog
