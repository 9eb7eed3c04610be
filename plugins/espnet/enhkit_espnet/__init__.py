"""The espnet plugin of enhkit."""
