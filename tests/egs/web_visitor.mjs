// Uses the page as a visitor would: node web_visitor.mjs CHROMIUM URL WEB_FOLDER, in a folder with noisy.wav and microphone.wav.
// It saves the page's results there, and prints what it saw as JSON.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { resolve } from "node:path";

const [executablePath, url, folder] = process.argv.slice(2);
const { chromium } = createRequire(`${folder}/`)("playwright-core");
const args = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];
args.push("--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream");
args.push(`--use-file-for-fake-audio-capture=${resolve("microphone.wav")}`);
const browser = await chromium.launch({ executablePath, args });
const page = await browser.newPage({ viewport: { width: 900, height: 680 } });
page.setDefaultTimeout(120_000);
const seen = { errors: [], requests: [] };
page.on("pageerror", (error) => seen.errors.push(error.message));
page.on("request", (request) => seen.requests.push(request.url()));

async function status(pattern) {
  await page.waitForFunction((source) => {
    const status = document.getElementById("status");
    return new RegExp(source).test(status.textContent) || (status.className && !source.includes("no audio"));
  }, pattern.source);
  return page.textContent("#status");
}

async function drop(name, bytes) {
  const dataTransfer = await page.evaluateHandle(([name, base64]) => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0))], name));
    return transfer;
  }, [name, bytes.toString("base64")]);
  await page.dispatchEvent("#drop", "drop", { dataTransfer });
}

async function save(version, path) {
  await page.check(`#${version}`);
  const [download] = await Promise.all([page.waitForEvent("download"), page.click("#save")]);
  await download.saveAs(path);
}

// Note the gains that the page sets, in the order of its gain nodes: before, after.
await page.addInitScript(() => {
  const { setTargetAtTime } = AudioParam.prototype;
  window.gains = [];
  AudioParam.prototype.setTargetAtTime = function (...values) {
    window.gains.push(values[0]);
    return setTargetAtTime.apply(this, values);
  };
});
const gains = () => page.evaluate(() => window.gains.slice(-2));

try {
  await page.goto(url);
  seen.loaded = await status(/Ready/);
  if (seen.loaded !== "Ready.") throw new Error(seen.loaded);

  await drop("noisy.wav", readFileSync("noisy.wav"));
  seen.file = await status(/Cleaned/);
  await page.click("#play");
  await page.screenshot({ path: "page.png" });
  await save("before", "file_before.wav");
  seen.before = await gains();
  await save("after", "file_after.wav");
  seen.after = await gains();

  await page.check("#monitor");
  await page.click("#microphone");
  await status(/Listening/);
  await page.waitForTimeout(2000);
  await page.click("#microphone");
  await status(/Recorded/);
  await save("before", "microphone_before.wav");
  await save("after", "microphone_after.wav");

  await drop("<b>notes</b>.wav", Buffer.from("This is no audio."));
  seen.refusal = await status(/no audio/);
} finally {
  await browser.close();
}
console.log(JSON.stringify(seen));
