"""ESPnet's separators and experiments in enhkit, and enhkit's in ESPnet. Importing this package does not load torch."""

from typing import TYPE_CHECKING

from enhkit.lazy import lazy_names

if TYPE_CHECKING:
    from enhkit_espnet.adapter import EspnetAdapter as EspnetAdapter
    from enhkit_espnet.for_espnet import ModelForEspnet as ModelForEspnet
    from enhkit_espnet.for_espnet import SeparatorForEspnet as SeparatorForEspnet
    from enhkit_espnet.for_espnet import register_in_espnet as register_in_espnet
else:
    __getattr__, __all__ = lazy_names(
        __name__, {".adapter": "EspnetAdapter", ".for_espnet": "ModelForEspnet SeparatorForEspnet register_in_espnet"}
    )
