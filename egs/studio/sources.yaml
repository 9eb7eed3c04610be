# The public audio that build_corpus.py turns into training folders.
#
# kind: speech or noise.
# origin: github:OWNER/REPOSITORY or debian:PACKAGE; `files` is a glob below it.
# skip: a regular expression for paths to leave out.
# speaker: a regular expression whose group names the speaker, or `common-voice` to read the release's tables.
# quiet_db: how far a clip's quietest frames must lie below its loud ones.
- name: common-voice-languages
  kind: speech
  origin: github:omnilingo/rsample-100-cv-corpus-6.1-2020-12-11
  files: "*/clips/*.mp3"
  speaker: common-voice
  quiet_db: 52
  authors: Mozilla Common Voice contributors
  licence: CC0
- name: common-voice-english
  kind: speech
  origin: github:korliu/whisper
  files: dataset/clips/*.mp3
  speaker: common-voice
  quiet_db: 52
  authors: Mozilla Common Voice contributors
  licence: CC0
- name: speechocean762
  kind: speech
  origin: github:jimbozhang/speechocean762
  files: WAVE/*/*.WAV
  speaker: (SPEAKER\d+)
  quiet_db: 46
  authors: Junbo Zhang et al. (Xiaomi, SpeechOcean)
  licence: CC BY 4.0
- name: picovoice
  kind: speech
  origin: github:Picovoice/speech-to-intent-benchmark
  files: data/speech/clean/*.wav
  speaker: clean/(.)  # The speakers are not labelled: this makes 16 groups.
  authors: Picovoice
  licence: Apache-2.0
- name: arctic
  kind: speech
  origin: github:andabi/deep-voice-conversion
  files: datasets/arctic/*/*.wav
  speaker: arctic/(\w+)/
  authors: John Kominek, Alan W Black; © 2003 Carnegie Mellon University
  licence: CMU ARCTIC licence (BSD-like)
- name: emodb
  kind: speech
  origin: github:sylaschacko/voice-emotion-analysis
  files: wav/*.wav
  speaker: wav/(\d\d)
  quiet_db: 40
  authors: Burkhardt, Paeschke, Rolfes, Sendlmeier, Weiss (Berlin EmoDB)
  licence: CC0
- name: sung-notes
  kind: speech
  origin: github:vocobox/human-voice-dataset
  files: data/voices/martin/*/exports/mono/*.wav
  speaker: martin/(\w+)/
  quiet_db: 0  # A held note has no pause.
  authors: vocobox
  licence: MIT
- name: allison
  kind: speech
  origin: debian:asterisk-core-sounds-en-g722
  files: usr/share/asterisk/sounds/*/*.g722
  skip: beep|tone|monkeys
  authors: Allison Smith
  licence: CC BY-SA 3.0
- name: carlo
  kind: speech
  origin: debian:asterisk-core-sounds-it-g722
  files: usr/share/asterisk/sounds/*/*.g722
  skip: beep|tone|monkeys
  authors: Carlo Flora
  licence: CC BY 3.0
- name: ivrvoice
  kind: speech
  origin: debian:asterisk-core-sounds-ru-g722
  files: usr/share/asterisk/sounds/*/*.g722
  skip: beep|tone|monkeys
  authors: Maxim (IVR voice)
  licence: CC BY 3.0
- name: festvox-ru
  kind: speech
  origin: debian:festvox-ru
  files: usr/share/festival/voices/russian/*/wav/*.wav
  authors: © 2005 Nickolay V. Shmyrev
  licence: BSD-like
- name: berklee
  kind: noise
  origin: github:Tonejs/audio
  files: berklee/*.mp3
  skip: "(?i)voc|voice|vox|aa|oo[_\\d.]|mouth|scream|yell|laugh|talk|tone|formant|synth|amin|theremin|human|breath\
    |whistl|flute|violin|cello|sax|trumpet|recorder|child|cheer|growl|garg|wow|wtf|nonsense|man|lip|tongue|moo|goat|ths|martin\
    |whitley|sol[_\\d.o]|fa[_\\d.]|[/_](do|mi|la|ti|re)[_\\d.]|ghost|whale|eno|harmonica|jaw|dig|didg|reed|khaen|bow"
  authors: OLPC Berklee Sound Library (Berklee College of Music)
  licence: CC BY 3.0
- name: berlin
  kind: noise
  origin: github:thomasrosen/berlin_noise
  files: audio/*
  authors: Thomas Rosen
  licence: CC BY 4.0
- name: tumult
  kind: noise
  origin: github:consint/Tumult
  files: Samples/*/*.wav
  authors: Freesound users, listed in the repository's Samples/README.md
  licence: CC0
- name: noixer
  kind: noise
  origin: github:abetusk/noixer
  files: assets/*.mp3
  skip: voices|prayer|choirs|scanner|/(19283|551997|564037|585463|688692|707733)_  # Voices, and clips with no credit.
  authors: Freesound users, listed in the repository's README
  licence: CC0
- name: keys
  kind: noise
  origin: github:JBFH-Dev/Keystroke-Datasets
  files: Zoom/[0-7].wav
  authors: JBFH-Dev
  licence: MIT
- name: lincity
  kind: noise
  origin: debian:lincity-ng-data
  files: usr/share/games/lincity-ng/sounds/*.wav
  skip: Click|Window|Build|Raze
  authors: LinCity-NG team
  licence: CC BY-SA 2.0
- name: music
  kind: noise
  origin: debian:asterisk-moh-opsound-g722
  files: usr/share/asterisk/moh/*.g722
  skip: reno_project  # It is among the sample audio's validation noise.
  authors: Macroform, Manolo Camp
  licence: CC BY-SA 3.0
