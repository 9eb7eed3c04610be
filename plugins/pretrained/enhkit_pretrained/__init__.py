"""Other projects' trained networks as enhkit models. Importing this package does not load torch."""
