"""What this package adds to enhkit. Every command reads this module, so it does not import torch."""

import enhkit


@enhkit.hookimpl
def enhkit_records() -> list[enhkit.Record]:
    return [enhkit.Record("separator", "stored-net", "enhkit_stored_net.separator:StoredNet", "GRU masks")]
