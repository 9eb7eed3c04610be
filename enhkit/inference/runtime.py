"""onnxruntime, imported with its telemetry off: its official builds otherwise report to Microsoft."""

import os

_SWITCH = "ORT_DISABLE_TELEMETRY"  # It is read once, on import. A value that the user has set is respected.

_unset = _SWITCH not in os.environ
os.environ.setdefault(_SWITCH, "1")
try:
    import onnxruntime as onnxruntime
finally:
    if _unset:
        del os.environ[_SWITCH]
