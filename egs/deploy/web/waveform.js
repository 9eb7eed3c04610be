// Both versions' peaks, one over the other, with a line where the recording is playing.

const COLUMN_PIXELS = 2;
const COLOURS = { before: "#8889", after: "#2a7de1", position: "#e8590c" };
const QUIETEST_SCALE = 0.05; // Fainter audio is not blown up to fill the picture.

const peak = (samples) => samples.reduce((highest, sample) => Math.max(highest, Math.abs(sample)), 0);

export class Waveform {
  #canvas;
  #width;
  #columns = [];
  #drawn; // The share that the picture shows; undefined once the columns have changed.

  constructor(canvas) {
    this.#canvas = canvas;
    this.#width = canvas.width / COLUMN_PIXELS;
  }

  clear() {
    this.#columns = [];
    this.#drawn = undefined;
  }

  /** Add a column for these samples. The oldest scrolls away. */
  add(before, after) {
    this.#columns.push({ before: peak(before), after: peak(after) });
    if (this.#columns.length > this.#width) this.#columns.shift();
    this.#drawn = undefined;
  }

  /** Fill the picture with one channel of a recording. */
  show(before, after) {
    const edge = (column) => Math.round((column * before.length) / this.#width);
    for (let column = 0; column < this.#width; column++) {
      this.add(...[before, after].map((samples) => samples.subarray(edge(column), edge(column + 1))));
    }
  }

  /** `share` is how much has been played, or null. */
  draw(share) {
    if (share === this.#drawn) return;
    this.#drawn = share;
    const { width, height } = this.#canvas;
    const pen = this.#canvas.getContext("2d");
    const scale = height / Math.max(QUIETEST_SCALE, ...this.#columns.map((column) => column.before));
    pen.clearRect(0, 0, width, height);
    for (const version of ["before", "after"]) {
      pen.fillStyle = COLOURS[version];
      this.#columns.forEach((column, index) => {
        const size = column[version] * scale;
        pen.fillRect(index * COLUMN_PIXELS, (height - size) / 2, COLUMN_PIXELS, size);
      });
    }
    pen.fillStyle = COLOURS.position;
    if (share !== null) pen.fillRect(share * width, 0, COLUMN_PIXELS, height);
  }
}
