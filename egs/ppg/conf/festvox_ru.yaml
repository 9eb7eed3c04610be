# Russian phones from Debian's festvox-ru, with that corpus's own .lab files. Small enough for a few minutes on a CPU.
# It has one speaker; 5% of the utterances are held out for validation.
seed: 0

model:
  name: ppg
  classes: [pau, a, aa, ae, ay, b, bb, c, ch, d, dd, e, ee, f, ff, g, gg, h, hh, i, ii, j, k, kk, l, ll, m, mm, n, nn,
            oo, p, pp, r, rr, s, sch, sh, ss, t, tt, u, ur, uu, v, vv, y, yy, z, zh, zz]
  encoder: {name: mfcc, hop: 160}
  network: {convs: 1, channels: 96, blocks: 4, lstms: 0}

data:
  batch_size: 16
  workers: 0
  train:
    name: phones
    audio: /usr/share/festival/voices/russian/msu_ru_nsh_clunits/wav
    labels: /usr/share/festival/voices/russian/msu_ru_nsh_clunits/lab
    seconds: 2

optimizer: {name: muon, lr: 6e-3}
schedule: {name: linear, warmup_steps: 20}
trainer: {max_steps: 500, validate_every: 250, monitor: accuracy, average: 0.9}
