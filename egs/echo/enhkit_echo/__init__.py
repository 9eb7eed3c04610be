"""An acoustic echo canceller. Every command reads this module, so it does not import torch."""

import enhkit


@enhkit.hookimpl
def enhkit_records() -> list[enhkit.Record]:
    return [enhkit.Record("separator", "echo", "enhkit_echo.canceller:Canceller", "Removes the echo of a far end")]
