"""The one exception for problems that the user can fix."""

from collections.abc import Iterable


class UserError(Exception):
    """Bad input or settings. The command line prints the message without a stack trace."""


def require_choice(what: str, value: object, valid: Iterable[object]) -> None:
    choices = list(valid)
    if value not in choices:
        raise UserError(f"Unknown {what} {value!r}. Choose from: {', '.join(map(str, choices))}.")
