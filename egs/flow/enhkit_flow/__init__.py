"""What this package adds to enhkit. Every command reads this module, so it does not import torch."""

import enhkit


@enhkit.hookimpl
def enhkit_records() -> list[enhkit.Record]:
    return [enhkit.Record("separator", "flow", "enhkit_flow.separator:Flow", "Flow matching from noisy to clean")]
