"""onnxruntime, imported with its telemetry off: its official builds otherwise report to Microsoft."""

import os
from pathlib import Path

from enhkit.errors import ConfigError

_SWITCH = "ORT_DISABLE_TELEMETRY"  # It is read once, on import. A value that the user has set is respected.

_unset = _SWITCH not in os.environ
os.environ.setdefault(_SWITCH, "1")
try:
    import onnxruntime as onnxruntime
finally:
    if _unset:
        del os.environ[_SWITCH]

_FATAL_ONLY = 4  # The log level: errors come as exceptions anyway.


class OnnxSession(onnxruntime.InferenceSession):
    """onnxruntime's session on the CPU, which is quiet, does not spin while it waits, and can be pickled.

    Args:
        graph: An ONNX file that holds its own weights, or its bytes.
        threads: How many threads one call may use.
        plans_memory: Lay out a call's memory in advance. That suits short calls; long ones then need more.

    Raises:
        ConfigError: The graph cannot be read or loaded.
    """

    def __init__(self, graph: Path | bytes, threads: int = 1, plans_memory: bool = True) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.enable_mem_pattern = plans_memory
        options.log_severity_level = _FATAL_ONLY
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            content = graph if isinstance(graph, bytes) else Path(graph).read_bytes()
            super().__init__(content, options, ["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's errors share no other base.
            name = "this" if isinstance(graph, bytes) else graph
            raise ConfigError(f"{name} cannot be loaded as an ONNX graph: {str(error).strip()[:300]}") from error
        self._arguments = (content, threads, plans_memory)

    def __reduce__(self) -> tuple[type, tuple[bytes, int, bool]]:
        return type(self), self._arguments
