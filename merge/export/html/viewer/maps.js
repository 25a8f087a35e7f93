// The heat map of rank by time, and the communication matrix.
import { addTooltip, byId, element, offerChoices, prepareCanvas, redrawWhenChanged, themeColour } from "./dom.js";
import { counted, formatBytes, formatInstant, formatNumber, formatTime, timeTicks } from "./format.js";

const MAP_LEFT = 44;
const MAP_BELOW = 44;

// Lightness rises steadily, so the scale reads without colour vision too.
function scaleColour(share) {
  const stops = [[38, 24, 92], [52, 96, 146], [36, 152, 140], [122, 204, 92], [250, 230, 60]];
  const position = Math.min(1, Math.max(0, share)) * (stops.length - 1);
  const low = Math.min(Math.floor(position), stops.length - 2);
  return stops[low].map((value, i) => Math.round(value + (stops[low + 1][i] - value) * (position - low)));
}

// A grid of coloured cells whose rows are groups of ranks. `show` takes what to draw:
// { share(row, column), describe(row, column), lowest, highest, columnLabels(width) }.
class CellMap {
  constructor(figure, job, ranksPerCell, columns) {
    this.figure = figure;
    this.ranks = job.ranks;
    this.ranksPerCell = ranksPerCell;
    this.rows = Math.ceil(job.ranks.length / ranksPerCell);
    this.columns = columns ?? this.rows;
    this.isSquare = !columns;
    this.canvas = element("canvas", { role: "img", ariaLabel: figure.firstElementChild.firstChild.data });
    figure.append(this.canvas);
    addTooltip(this.canvas, (x, y) => this.withCellAt(x, y, this.content.describe));
    redrawWhenChanged(figure, () => this.draw());
  }

  firstRank(group) {
    return this.ranks[group * this.ranksPerCell].rank;
  }

  rankLabel(group) {
    const last = this.ranks[Math.min((group + 1) * this.ranksPerCell, this.ranks.length) - 1].rank;
    return last === this.firstRank(group) ? `rank ${last}` : `ranks ${this.firstRank(group)}–${last}`;
  }

  // Pairs of a position, from 0 to 1, and a rank.
  rankTicks(room) {
    const step = 2 ** Math.ceil(Math.log2(Math.max(1, this.rows / room)));
    return Array.from({ length: Math.ceil(this.rows / step) }, (_, i) =>
      [(i * step + 0.5) / this.rows, String(this.firstRank(i * step))]);
  }

  withCellAt(x, y, action) {
    const row = Math.floor((y / this.height) * this.rows);
    const column = Math.floor(((x - MAP_LEFT) / this.width) * this.columns);
    return row >= 0 && row < this.rows && column >= 0 && column < this.columns ? action(row, column) : "";
  }

  show(content) {
    this.content = content;
    const image = new ImageData(this.columns, this.rows);
    for (let cell = 0; cell < this.rows * this.columns; cell++) {
      const share = content.share(Math.floor(cell / this.columns), cell % this.columns);
      if (share !== null) image.data.set([...scaleColour(share), 255], 4 * cell);
    }
    this.cells = element("canvas", { width: this.columns, height: this.rows });
    this.cells.getContext("2d").putImageData(image, 0, 0);
    this.draw();
  }

  draw() {
    const room = Math.max(100, this.figure.clientWidth - MAP_LEFT);
    this.height = Math.min(this.isSquare ? room : Infinity, 352, Math.max(120, 40 * this.rows));
    this.width = this.isSquare ? this.height : room;
    const context = prepareCanvas(this.canvas, MAP_LEFT + room, this.height + MAP_BELOW);
    context.fillStyle = themeColour("stripe");
    context.fillRect(MAP_LEFT, 0, this.width, this.height);
    context.imageSmoothingEnabled = false;
    context.drawImage(this.cells, MAP_LEFT, 0, this.width, this.height);

    const scaleY = this.height + 34;
    for (let x = 0; x < 120; x++) {
      context.fillStyle = `rgb(${scaleColour(x / 119)})`;
      context.fillRect(MAP_LEFT + x, scaleY - 4, 1, 8);
    }
    context.fillStyle = themeColour("faint");
    context.fillText(this.content.highest, MAP_LEFT + 126, scaleY);
    context.textAlign = "center";
    for (const [position, label] of this.content.columnLabels(this.width)) {
      context.fillText(label, MAP_LEFT + position * this.width, this.height + 11);
    }
    context.textAlign = "right";
    context.fillText(this.content.lowest, MAP_LEFT - 6, scaleY);
    for (const [position, label] of this.rankTicks(this.height / 20)) {
      context.fillText(label, MAP_LEFT - 6, Math.max(6, position * this.height));
    }
  }
}

export function showHeatMap(job, timeline) {
  const { bins, ranksPerCell } = job.heat;
  const measures = [["GPU busy", job.heat.gpu], ["in MPI", job.heat.mpi]].filter(([, values]) => values.length);
  byId("heat").hidden = !measures.length;
  if (!measures.length) return;
  const map = new CellMap(byId("heat"), job, ranksPerCell, bins);
  const binTime = (bin) => job.start + ((job.end - job.start) * bin) / bins;
  map.canvas.onclick = (event) => map.withCellAt(event.offsetX, event.offsetY, (row, bin) =>
    timeline.showPlace({ rank: map.firstRank(row), gpu: 0, start: binTime(bin), end: binTime(bin + 1) }));

  offerChoices(byId("heat-choice"), measures.map(([label]) => label), (choice) => {
    const [label, values] = measures[choice];
    // The scale spans what occurs, so that one slow rank among many stands out.
    const highest = values.reduce((most, value) => Math.max(most, value), 10);
    const lowest = values.reduce((least, value) => Math.min(least, value), highest - 10);
    map.show({
      share: (row, bin) => (values[row * bins + bin] - lowest) / (highest - lowest),
      describe: (row, bin) =>
        `${map.rankLabel(row)} at ${formatTime(binTime(bin))}: ${values[row * bins + bin]}% ${label}`,
      lowest: `${lowest}%`,
      highest: `${highest}%`,
      columnLabels: (width) => {
        const { step, instants } = timeTicks(job.start, binTime(bins * 0.97), width / 100);
        return instants.map((time) => [(time - job.start) / (job.end - job.start), formatInstant(time, step)]);
      },
    });
  });
}

export function showMatrix(job) {
  const { cells, ranksPerCell } = job.matrix;
  byId("matrix").hidden = !cells.length;
  if (!cells.length) return;
  const map = new CellMap(byId("matrix"), job, ranksPerCell);
  const traffic = new Map(cells.map(([from, to, messages, bytes]) => [from * map.rows + to, { messages, bytes }]));
  const measures = [["bytes", formatBytes], ["messages", formatNumber]];

  offerChoices(byId("matrix-choice"), measures.map(([name]) => name), (choice) => {
    const [name, format] = measures[choice];
    const most = [...traffic.values()].reduce((highest, cell) => Math.max(highest, cell[name]), 1);
    map.show({
      share: (from, to) => (traffic.has(from * map.rows + to) ? traffic.get(from * map.rows + to)[name] / most : null),
      describe: (from, to) => {
        const { messages, bytes } = traffic.get(from * map.rows + to) ?? { messages: 0, bytes: 0 };
        return `${map.rankLabel(from)} to ${map.rankLabel(to)}: ${counted(messages, "message")}, ${formatBytes(bytes)}`;
      },
      lowest: "0",
      highest: format(most),
      columnLabels: (width) => map.rankTicks(width / 40),
    });
  });
}
