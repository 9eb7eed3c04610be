"""The checks that every separator should pass, for pytest and for `enhkit check`."""

from enhkit.testing.checks import CHECKS
from enhkit.testing.running import CheckError, Result, build_subject, check_model, check_separator, run_checks

__all__ = ["CHECKS", "CheckError", "Result", "build_subject", "check_model", "check_separator", "run_checks"]
