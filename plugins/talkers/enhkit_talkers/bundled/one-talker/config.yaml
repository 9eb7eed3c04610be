format: 1
plugins:
  enhkit: 0.1.0
engine:
  name: extraction
  separator: two-talker
