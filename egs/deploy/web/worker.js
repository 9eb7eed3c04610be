// Runs the graph away from the page's thread. It answers each request, in order, with {result} or {error}.

import { Stream } from "./stream.js";

let ort, session, facts, stream;

async function get(path) {
  const response = await fetch(path);
  if (!response.ok) throw new Error(`${path} is missing: run enhkit export denoise model.onnx --rate 48000`);
  return response;
}

const requests = {
  async load() {
    facts = await (await get("model.json")).json();
    if (!facts.causal || facts.multichannel || facts.inputs || facts.out_channels || facts.num_sources > 1) {
      throw new Error("This page needs a causal model of one channel and one source, such as denoise");
    }
    ort = await import("./node_modules/onnxruntime-web/dist/ort.wasm.min.mjs").catch(() => {
      throw new Error("onnxruntime-web is missing: run npm install");
    });
    ort.env.wasm.numThreads = 1; // More would need special headers from the server, and a hop is too short to gain.
    session = await ort.InferenceSession.create(await (await get("model.onnx")).arrayBuffer());
    return facts;
  },
  begin() {
    stream = new Stream(ort, session, facts);
  },
  push: (samples) => stream.push(samples),
};

let queue = Promise.resolve();
onmessage = ({ data: { name, argument } }) => {
  queue = queue
    .then(() => requests[name](argument))
    .then(
      (result) => postMessage({ result }),
      (error) => postMessage({ error: String(error.message ?? error) }),
    );
};
