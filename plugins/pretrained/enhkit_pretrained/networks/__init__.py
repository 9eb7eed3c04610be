"""Networks that compute what Asteroid's and SpeechBrain's do, so that their weights can be used without them."""
