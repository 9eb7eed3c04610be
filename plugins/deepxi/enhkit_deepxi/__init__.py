"""The deepxi plugin of enhkit."""
