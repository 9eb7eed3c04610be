// Ties the page's controls to the cleaner, the microphone and the player.

import { Cleaner } from "./cleaner.js";
import { listen } from "./microphone.js";
import { Player } from "./player.js";
import { toWav } from "./wav.js";
import { Waveform } from "./waveform.js";

const element = (id) => document.getElementById(id);
const cleaner = new Cleaner();
const waveform = new Waveform(element("waveform"));
let context, player;
let recording = null; // {name, seconds, before, after}
let stopListening = null;

function say(text, isError = false) {
  element("status").textContent = text;
  element("status").classList.toggle("error", isError);
}

/** Do one job at a time, and show why it failed if it does. */
async function exclusively(job) {
  element("sources").disabled = true;
  try {
    await job();
  } catch (error) {
    say(error.message, true);
  }
  element("sources").disabled = !cleaner.facts;
}

function chooseVersion() {
  const version = element("before").checked ? "before" : "after";
  const save = element("save");
  player?.choose(version);
  save.hidden = !recording;
  if (!recording) return;
  URL.revokeObjectURL(save.href);
  save.href = URL.createObjectURL(toWav(recording[version], context.sampleRate));
  save.download = `${recording.name}${version === "after" ? "_enhanced" : ""}.wav`;
  save.textContent = `Save “${version}” as WAV`;
}

function setRecording(name, versions) {
  player.stop();
  waveform.clear();
  const samples = versions?.before[0].length;
  recording = samples ? { name, seconds: samples / context.sampleRate, ...versions } : null;
  if (recording) waveform.show(recording.before[0], recording.after[0]);
  element("play").disabled = !recording;
  chooseVersion();
}

async function cleanFile(file) {
  say(`Reading ${file.name}…`);
  const buffer = await context.decodeAudioData(await file.arrayBuffer()).catch(() => {
    throw new Error(`This browser finds no audio in ${file.name}`);
  });
  const before = Array.from({ length: buffer.numberOfChannels }, (_, channel) => buffer.getChannelData(channel));
  if (!before.every((samples) => samples.every(Number.isFinite))) {
    throw new Error(`${file.name} holds samples that are not numbers`);
  }
  const began = performance.now();
  const after = [];
  for (const samples of before) {
    const report = (share) => say(`Cleaning ${file.name}: ${Math.round((100 * (after.length + share)) / before.length)}%`);
    after.push(await cleaner.clean(samples, report));
  }
  const seconds = (performance.now() - began) / 1000;
  setRecording(file.name.replace(/\.[^.]*$/, ""), { before, after });
  say(`Cleaned ${file.name}: ${buffer.duration.toFixed(1)} s of audio in ${seconds.toFixed(1)} s.`);
}

function openFile(file) {
  if (file && !element("sources").disabled && !stopListening) exclusively(() => cleanFile(file));
}

async function startMicrophone() {
  await context.resume();
  const stop = await listen(context, cleaner, (before, after) => {
    if (!stopListening) return;
    waveform.add(before, after);
    if (element("monitor").checked) player.playHop(before, after, cleaner.facts.delay);
  });
  stopListening = stop;
  setRecording(null, null);
  say("Listening. Stop to play it back.");
}

async function stopMicrophone() {
  const stop = stopListening;
  stopListening = null;
  setRecording("microphone", await stop());
  say(`Recorded ${(recording?.seconds ?? 0).toFixed(1)} s.`);
}

async function play(share) {
  await context.resume();
  player.play(recording, share * recording.seconds);
}

function setText(id, text) {
  if (element(id).textContent !== text) element(id).textContent = text;
}

function refresh() {
  const position = player.position;
  waveform.draw(position === null ? null : position / recording.seconds);
  setText("play", position === null ? "Play" : "Stop");
  setText("microphone", stopListening ? "Stop the microphone" : "Use the microphone");
  element("file").disabled = Boolean(stopListening);
  requestAnimationFrame(refresh);
}

element("file").onchange = ({ target }) => {
  openFile(target.files[0]);
  target.value = ""; // So that the same file can be chosen again.
};
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  openFile(event.dataTransfer.files[0]);
};
element("microphone").onclick = () => exclusively(stopListening ? stopMicrophone : startMicrophone);
element("play").onclick = () => (player.position === null ? play(0) : player.stop());
element("waveform").onclick = ({ offsetX, target }) => recording && play(offsetX / target.clientWidth);
element("before").onchange = element("after").onchange = chooseVersion;

exclusively(async () => {
  await cleaner.load();
  context = new AudioContext({ sampleRate: cleaner.facts.rate, latencyHint: "interactive" });
  player = new Player(context);
  chooseVersion();
  refresh();
  say("Ready.");
});
