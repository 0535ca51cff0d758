"""The one exception for problems that the user can fix, and text that is safe to show."""

from collections.abc import Iterable


class UserError(Exception):
    """Bad input or settings. The command line prints the message without a stack trace."""


def require_choice(what: str, value: object, valid: Iterable[object]) -> None:
    choices = list(valid)
    if value not in choices:
        raise UserError(f"Unknown {what} {value!r}. Choose from: {', '.join(map(str, choices))}.")


def printable(text: str, keep: str = "") -> str:
    """Names may hold control characters, or bytes that are not text. They are spelled out, but for those to `keep`."""
    return "".join(letter if letter.isprintable() or letter in keep else ascii(letter)[1:-1] for letter in text)


def say(text: str) -> None:
    print(printable(text, keep="\n"), flush=True)
