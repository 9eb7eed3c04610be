collect_ignore = ["plugin"]  # Its own test runs once it is installed.
