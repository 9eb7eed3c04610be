# `mkdocs build --strict` writes the site to site/, and `mkdocs serve` previews it. See CONTRIBUTING.md.
site_name: enhkit
site_description: Speech enhancement and separation in Python
use_directory_urls: false  # So that the pages also open from disk.
watch: [README.md, CHANGELOG.md, CONTRIBUTING.md]

hooks:  # In this order: the first decides which pages the site has, and the others add to them.
  - docs/hooks/repository.py
  - docs/hooks/api.py
  - docs/hooks/commands.py

theme:
  name: material
  font: false  # The reader's own fonts: no page loads anything from another host.
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      toggle: {icon: material/weather-night, name: Switch to dark mode}
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      toggle: {icon: material/weather-sunny, name: Switch to light mode}
  features:
    - content.code.copy
    - navigation.tabs
    - navigation.footer
    - toc.follow
extra_css: [docs/site.css]

markdown_extensions:
  - admonition
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # The anchors that GitHub makes.

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: google
            docstring_section_style: list
            docstring_options:
              returns_multiple_items: false
              returns_named_value: false
            filters: ["!^_", "^__call__$"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            show_symbol_type_heading: true
            signature_crossrefs: true
            line_length: 80

validation:  # With --strict, each warning fails the build.
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

not_in_nav: |
  CREDITS.md
  /tests/

# Paths start at the repository's root. docs/hooks/api.py adds the generated pages to "Reference".
nav:
  - Start here:
      - Overview: README.md
      - Getting started: docs/README.md
      - docs/glossary.md
      - CHANGELOG.md
  - Use a model:
      - docs/cleaning.md
      - docs/conversations.md
      - docs/running.md
      - docs/media.md
      - docs/streaming.md
      - docs/arrays.md
      - docs/scoring.md
      - docs/pretrained.md
      - Deploy:
          - docs/deploying.md
          - docs/export.md
          - egs/deploy/web/README.md
          - plugins/pipecat/README.md
  - Train:
      - docs/fine-tuning.md
      - docs/training.md
      - docs/data.md
      - docs/mixing.md
      - docs/tasks.md
      - docs/scaling.md
      - Recipes:
          - Overview: egs/README.md
          - egs/quickstart/README.md
          - egs/separators/README.md
          - egs/array/README.md
          - Bundled models:
              - egs/studio/README.md
              - egs/denoise/README.md
              - egs/two_talker/README.md
              - egs/voices/README.md
              - egs/deepxi/README.md
              - egs/ppg/README.md
              - egs/tts/README.md
          - Standard corpora:
              - egs/voicebank_demand/README.md
              - egs/dns/README.md
              - egs/librimix/README.md
              - egs/wsj0_2mix/README.md
  - Extend:
      - docs/tutorial.md
      - docs/porting.md
      - docs/inputs.md
      - docs/checks.md
      - docs/plugins.md
      - docs/training-plugins.md
      - docs/engines.md
      - docs/embedding.md
      - docs/espnet.md
      - Examples:
          - egs/echo/README.md
          - egs/adversarial/README.md
          - egs/distil/README.md
          - egs/flow/README.md
  - Reference:
      - docs/commands.md
      - docs/configs.md
      - docs/separators.md
      - docs/losses.md
      - docs/heads.md
      - docs/layers.md
      - Model cards:
          - enhkit/bundled/studio/README.md
          - enhkit/bundled/denoise/README.md
          - plugins/talkers/enhkit_talkers/bundled/two-talker/README.md
          - plugins/talkers/enhkit_talkers/bundled/one-talker/README.md
          - plugins/talkers/enhkit_talkers/bundled/voices/README.md
          - plugins/deepxi/enhkit_deepxi/bundled/deepxi/README.md
          - plugins/ppg/enhkit_ppg/bundled/ppg/README.md
          - plugins/tts/enhkit_tts/bundled/tts/README.md
          - plugins/tts/enhkit_tts/bundled/resynth/README.md
      - Plugins:
          - Talkers: plugins/talkers/README.md
          - DeepXi: plugins/deepxi/README.md
          - Phonetic posteriorgrams: plugins/ppg/README.md
          - Speech synthesis: plugins/tts/README.md
          - ESPnet: plugins/espnet/README.md
          - Pretrained: plugins/pretrained/README.md
      - Benchmarks:
          - Running models: egs/benchmarks/README.md
          - egs/benchmarks/frameworks/README.md
      - docs/api.md
  - Design:
      - docs/architecture.md
      - CONTRIBUTING.md
