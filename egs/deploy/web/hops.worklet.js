// Gathers the microphone's samples into hops, and posts each to the page.

class Hops extends AudioWorkletProcessor {
  constructor({ processorOptions }) {
    super();
    this.hop = new Float32Array(processorOptions.hop);
    this.filled = 0;
  }

  process([[samples]]) {
    for (const sample of samples ?? []) {
      this.hop[this.filled++] = sample;
      if (this.filled === this.hop.length) {
        this.port.postMessage(this.hop);
        this.filled = 0;
      }
    }
    return true;
  }
}

registerProcessor("hops", Hops);
