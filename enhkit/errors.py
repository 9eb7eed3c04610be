"""Errors whose message is written for the user. The command line prints them without a traceback."""


class EnhkitError(Exception):
    """The base of enhkit's errors: the job could not be done.

    Attributes:
        exit_status: What the command line exits with: 1, or 2 for a `ConfigError`.
    """

    exit_status = 1


class InputError(EnhkitError, ValueError):
    """One input (a file, an array, a text) cannot be used; other inputs may still be fine."""


class ConfigError(EnhkitError, ValueError):
    """Wrong usage, config or training data: nothing can start until it is mended."""

    exit_status = 2


class MissingPackageError(ConfigError, ModuleNotFoundError):
    """The job needs a package that is not installed. The message says what to install."""
