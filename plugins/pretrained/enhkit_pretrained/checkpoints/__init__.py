"""From Asteroid's and SpeechBrain's files to model folders."""
