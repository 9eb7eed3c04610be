// One stream of a causal graph from `enhkit export --rate`. It needs nothing else of this page.

export class Stream {
  /** `ort` is onnxruntime-web, `session` the opened graph, and `facts` its JSON file. */
  constructor(ort, session, facts) {
    this.ort = ort;
    this.session = session;
    this.state = {};
    for (const [name, shape] of Object.entries(facts.input_shapes)) {
      if (name.startsWith("state_")) {
        const size = shape.reduce((product, length) => product * length, 1);
        this.state[name] = new ort.Tensor("float32", new Float32Array(size), shape);
      }
    }
  }

  /** A Float32Array of 1 to `max_hops` whole hops to as many samples, `delay` late. Await each call before the next. */
  async push(samples) {
    const audio = new this.ort.Tensor("float32", samples, [1, samples.length]);
    const outputs = await this.session.run({ audio, ...this.state });
    for (const name of Object.keys(this.state)) this.state[name] = outputs[`next_${name}`];
    return outputs.estimates.data;
  }
}
