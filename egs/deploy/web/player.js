// Plays both versions in step, with one of them muted, so that the switch loses no sample.

const FADE_SECONDS = 0.005;
const CUSHION_SECONDS = 0.04; // Live hops wait this long, so that a late one leaves no gap.
const MAX_WAIT_SECONDS = 0.3; // After a stall they come in a burst, and some are dropped to catch up.

export class Player {
  #context;
  #gains = {};
  #sources = [];
  #began = 0;
  #nextHop = 0;

  constructor(context) {
    this.#context = context;
    for (const version of ["before", "after"]) {
      this.#gains[version] = new GainNode(context, { gain: 0 });
      this.#gains[version].connect(context.destination);
    }
  }

  /** Seconds into the recording, or null if it is not playing. */
  get position() {
    return this.#sources.length ? this.#context.currentTime - this.#began : null;
  }

  choose(chosen) {
    for (const [version, { gain }] of Object.entries(this.#gains)) {
      gain.setTargetAtTime(version === chosen ? 1 : 0, this.#context.currentTime, FADE_SECONDS);
    }
  }

  /** Play {before, after}, each a list of channels, from `offset` seconds on. */
  play(recording, offset) {
    this.stop();
    this.#sources = ["before", "after"].map((version) => this.#source(version, recording[version]));
    const start = this.#context.currentTime + CUSHION_SECONDS;
    this.#began = start - offset;
    for (const source of this.#sources) source.start(start, offset);
    this.#sources[0].onended = () => this.stop();
  }

  stop() {
    for (const source of this.#sources.splice(0)) {
      source.onended = null;
      source.stop();
    }
  }

  /** Play a live hop behind the last one. `after` is `delay` samples late, so `before` waits as long. */
  playHop(before, after, delay) {
    const { currentTime, sampleRate } = this.#context;
    if (this.#nextHop > (currentTime + MAX_WAIT_SECONDS) * sampleRate) return;
    if (this.#nextHop < currentTime * sampleRate) {
      this.#nextHop = Math.round((currentTime + CUSHION_SECONDS) * sampleRate);
    }
    this.#source("before", [before]).start((this.#nextHop + delay) / sampleRate);
    this.#source("after", [after]).start(this.#nextHop / sampleRate);
    this.#nextHop += after.length;
  }

  #source(version, channels) {
    const buffer = this.#context.createBuffer(channels.length, channels[0].length, this.#context.sampleRate);
    channels.forEach((samples, index) => buffer.copyToChannel(samples, index));
    const source = new AudioBufferSourceNode(this.#context, { buffer });
    source.connect(this.#gains[version]);
    return source;
  }
}
