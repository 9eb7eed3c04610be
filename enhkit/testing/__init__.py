"""The checks that every separator should pass, for pytest and for `enhkit check`."""

from enhkit.installation import saying_what_to_install

with saying_what_to_install():
    from enhkit.testing.checks import CHECKS
    from enhkit.testing.running import CheckError, Result, check_model, check_separator, run_checks
    from enhkit.testing.streams import has_batch_first_state
    from enhkit.testing.subject import build_subject

__all__ = [
    "CHECKS",
    "CheckError",
    "Result",
    "build_subject",
    "check_model",
    "check_separator",
    "has_batch_first_state",
    "run_checks",
]
