// The microphone, cleaned a hop at a time.

const UNPROCESSED = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };

function join(blocks) {
  const joined = new Float32Array(blocks.reduce((total, block) => total + block.length, 0));
  blocks.forEach((block, index) => joined.set(block, index * block.length));
  return joined;
}

/**
 * Open the microphone. `onHop(before, after)` gets each hop; `after` is the graph's `delay` late.
 * The result stops it, and gives all that was heard as aligned channels: {before, after}.
 */
export async function listen(context, cleaner, onHop) {
  if (!isSecureContext) throw new Error("Browsers open the microphone only on https or localhost");
  const { hop, delay } = cleaner.facts;
  await context.audioWorklet.addModule(new URL("hops.worklet.js", import.meta.url));
  await cleaner.begin();
  const media = await navigator.mediaDevices.getUserMedia({ audio: UNPROCESSED });
  const source = context.createMediaStreamSource(media);
  const options = { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit", processorOptions: { hop } };
  const hops = new AudioWorkletNode(context, "hops", options);

  const before = [];
  const after = [];
  hops.port.onmessage = ({ data: samples }) => {
    const cleaned = cleaner.push(samples);
    before.push(samples);
    after.push(cleaned);
    cleaned.then((result) => onHop(samples, result));
  };
  source.connect(hops);

  return async function stop() {
    hops.port.onmessage = null;
    source.disconnect();
    for (const track of media.getTracks()) track.stop();
    for (let flushed = 0; flushed < delay; flushed += hop) after.push(cleaner.push(new Float32Array(hop)));
    const heard = join(before);
    return { before: [heard], after: [join(await Promise.all(after)).subarray(delay, delay + heard.length)] };
  };
}
