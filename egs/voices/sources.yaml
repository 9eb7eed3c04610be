# Labelled speakers, for ../studio/build_corpus.py; ../studio/sources.yaml explains the keys.
# Many speakers matter more than quiet ones, so `quiet_db` is low.
- name: common-voice-languages
  kind: speech
  origin: github:omnilingo/rsample-100-cv-corpus-6.1-2020-12-11
  files: "*/clips/*.mp3"
  speaker: common-voice
  quiet_db: 25
  authors: Mozilla Common Voice contributors
  licence: CC0
- name: common-voice-english
  kind: speech
  origin: github:korliu/whisper
  files: dataset/clips/*[02468].mp3
  speaker: common-voice
  quiet_db: 25
  authors: Mozilla Common Voice contributors
  licence: CC0
- name: speechocean762
  kind: speech
  origin: github:jimbozhang/speechocean762
  files: WAVE/*/*.WAV
  speaker: (SPEAKER\d+)
  quiet_db: 25
  authors: Junbo Zhang et al. (Xiaomi, SpeechOcean)
  licence: CC BY 4.0
- name: emodb
  kind: speech
  origin: github:sylaschacko/voice-emotion-analysis
  files: wav/*.wav
  speaker: wav/(\d\d)
  quiet_db: 25
  authors: Burkhardt, Paeschke, Rolfes, Sendlmeier, Weiss (Berlin EmoDB)
  licence: CC0
