# The plugin's own test runs once it is installed, and make.py is a script for the first release.
collect_ignore = ["plugin", "make.py"]
