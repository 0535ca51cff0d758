"""What the ops tell the user, through the logger `pointdg`."""

import logging
import threading

_said: set[str] = set()
_saying = threading.Lock()


def say_once(message: str) -> None:
    """As a warning, which Python prints on stderr unless logging is set up otherwise."""
    with _saying:
        is_new = message not in _said
        _said.add(message)
    if is_new:
        logging.getLogger("pointdg").warning(message)


def summary(error: Exception) -> str:
    """The error on one line."""
    return " ".join(f"{type(error).__name__}: {error}".split())
