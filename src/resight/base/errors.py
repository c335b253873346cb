"""Mistakes that the user can mend."""

from importlib.util import find_spec


class ResightError(ValueError):
    """Bad input or settings. The message names the cause and the mend."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise ResightError(message)


def require_extra(extra: str, *modules: str) -> None:
    """Stop with the install command if an optional dependency is missing."""
    for module in modules:
        require(
            find_spec(module),
            f"This needs {module}, from the '{extra}' extra. "
            f'In the resight checkout, run: pip install ".[{extra}]"',
        )


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
