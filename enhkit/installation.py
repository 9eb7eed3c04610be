"""The two distributions of this source: `enhkit`, the whole framework, and `enhkit-runtime`, which only runs graphs."""

from collections.abc import Iterator
from contextlib import contextmanager

from enhkit.errors import MissingPackageError

FRAMEWORK = "enhkit"
RUNTIME = "enhkit-runtime"

#: The requirements in setup.cfg that the runtime leaves out, as they are imported.
FRAMEWORK_ONLY = frozenset(
    {"torch", "torch_complex", "lightning", "tensorboard", "filelock"}
    | {"onnx", "onnx_ir", "onnxscript", "huggingface_hub"}
    | {"scipy", "matplotlib", "jinja2", "jiwer", "pystoi", "whisper_normalizer", "inflect"}
)


@contextmanager
def saying_what_to_install() -> Iterator[None]:
    """Turn a failed import of a package that the runtime leaves out into a `MissingPackageError`."""
    try:
        yield
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        if package not in FRAMEWORK_ONLY:
            raise
        raise MissingPackageError(
            f"this needs {package}, which {RUNTIME} leaves out. Install the whole framework: "
            f"`pip uninstall {RUNTIME}`, then `pip install .` in a clone of enhkit"
        ) from error
