import enhkit


@enhkit.hookimpl
def enhkit_records() -> list[enhkit.Record]:
    return []
