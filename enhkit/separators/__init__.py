"""Built-in separators, one paper a file. The parts of a paper that other designs build on are public."""

from typing import TYPE_CHECKING

from enhkit.lazy import lazy_names

if TYPE_CHECKING:
    from enhkit.separators.dprnn import DualPath as DualPath
    from enhkit.separators.tfgridnet import FrameAttention as FrameAttention
    from enhkit.separators.tfgridnet import GridBlock as GridBlock
else:
    __getattr__, __all__ = lazy_names(__name__, {".dprnn": "DualPath", ".tfgridnet": "FrameAttention GridBlock"})
