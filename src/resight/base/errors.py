"""Mistakes that the user can mend."""

from importlib.util import find_spec

on_command_line = False
"""Whether messages are for someone who types options, and not Python's arguments."""


class ResightError(ValueError):
    """Bad input or settings. The message names the cause and the mend."""


class Missing(ResightError):
    """What was asked for is not there, or no longer."""


class Outdated(ResightError):
    """Things have changed since the user saw them."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise ResightError(message)


def option(name: str, value: object = None) -> str:
    """An argument as the user would give it: `--date-order dmy`, or `date_order='dmy'`."""
    if not on_command_line:
        return name if value is None else f"{name}={value!r}"
    flag = f"--{name.replace('_', '-')}"
    if value is None:
        return flag
    return " ".join([flag, *map(str, value if isinstance(value, tuple) else [value])])


def install_command(extra: str) -> str:
    """It names the packages, so it works however resight itself was installed."""
    from importlib.metadata import requires

    lines = (line.partition(";") for line in requires("resight") or ())
    wanted = (name.strip() for name, _, marker in lines if f"'{extra}'" in marker.replace('"', "'"))
    return "pip install " + " ".join(f'"{name}"' for name in wanted)


def require_extra(extra: str, *modules: str) -> None:
    """Stop with the install command if an optional dependency is missing."""
    for module in modules:
        if not find_spec(module):
            raise ResightError(
                f"This needs {module}, from the '{extra}' extra. Run: {install_command(extra)}"
            )


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
