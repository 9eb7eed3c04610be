// WAV files of 32-bit floats, which cannot clip.

const HEADER_BYTES = 44;
const SAMPLE_BYTES = 4;
const FLOAT_FORMAT = 3;

export function toWav(channels, rate) {
  const samples = new Float32Array(channels.length * channels[0].length);
  channels.forEach((own, channel) => own.forEach((sample, time) => (samples[time * channels.length + channel] = sample)));
  const text = new TextEncoder();
  const frameBytes = channels.length * SAMPLE_BYTES;
  const format = [
    Uint16Array.of(FLOAT_FORMAT, channels.length),
    Uint32Array.of(rate, rate * frameBytes),
    Uint16Array.of(frameBytes, 8 * SAMPLE_BYTES),
  ];
  const parts = [text.encode("RIFF"), Uint32Array.of(HEADER_BYTES - 8 + samples.byteLength), text.encode("WAVE")];
  parts.push(text.encode("fmt "), Uint32Array.of(16), ...format);
  parts.push(text.encode("data"), Uint32Array.of(samples.byteLength), samples);
  return new Blob(parts, { type: "audio/wav" });
}
