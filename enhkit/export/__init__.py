"""Models as single ONNX files: waveform in, waveform out, with the stream's state as inputs and outputs."""

from enhkit.installation import saying_what_to_install

with saying_what_to_install():
    from enhkit.export.frames import export_frames
    from enhkit.export.graph import ExportError, export_onnx
    from enhkit.export.verify import Agreement

__all__ = ["Agreement", "ExportError", "export_frames", "export_onnx"]
