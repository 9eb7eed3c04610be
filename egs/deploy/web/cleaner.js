// The page's side of worker.js.

const HOPS_A_CALL = 64; // For recordings. Longer calls are no faster.

export class Cleaner {
  #worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
  #waiting = [];

  constructor() {
    this.#worker.onmessage = ({ data }) => {
      const { resolve, reject } = this.#waiting.shift();
      if ("error" in data) reject(new Error(data.error));
      else resolve(data.result);
    };
  }

  #ask(name, argument) {
    this.#worker.postMessage({ name, argument });
    return new Promise((resolve, reject) => this.#waiting.push({ resolve, reject }));
  }

  /** Open the graph. Its JSON file is then `facts`. */
  async load() {
    this.facts = await this.#ask("load");
  }

  /** Forget the stream so far. */
  begin() {
    return this.#ask("begin");
  }

  /** As `Stream.push`. Calls may overlap. */
  push(samples) {
    return this.#ask("push", samples);
  }

  /** One channel of a whole recording to as many samples, with no delay. `onProgress` gets the share that is done. */
  async clean(samples, onProgress) {
    const { hop, delay, max_hops } = this.facts;
    const size = hop * Math.min(max_hops, HOPS_A_CALL);
    const work = new Float32Array(Math.ceil((samples.length + delay) / hop) * hop);
    work.set(samples);
    await this.begin();
    for (let start = 0; start < work.length; start += size) {
      work.set(await this.push(work.slice(start, start + size)), start);
      onProgress(start / work.length);
    }
    return work.subarray(delay, delay + samples.length);
  }
}
