from enhkit.testing import check_separator


def test_passes_the_checks():
    check_separator({"name": "stored-net", "hidden": 16})
