import logging

import pytest

from pointdg.ops import notices


@pytest.fixture
def said(caplog, monkeypatch):
    """Gives the warnings of the logger `pointdg` so far, in a process that has said nothing yet."""
    monkeypatch.setattr(notices, "_said", set())
    return lambda: [text for name, level, text in caplog.record_tuples if (name, level) == ("pointdg", logging.WARNING)]
