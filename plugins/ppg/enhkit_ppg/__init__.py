"""The ppg plugin of enhkit."""
