"""The tts plugin of enhkit."""
