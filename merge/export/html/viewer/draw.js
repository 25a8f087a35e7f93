// Paints the timeline. The work for a row follows its width in pixels, not its number of items.
import { blockShares, firstAtLeast } from "./data.js";
import { prepareCanvas, themeColour } from "./dom.js";
import { formatInstant, timeTicks } from "./format.js";
import { AXIS_HEIGHT, GUTTER } from "./view.js";

export const KINDS = {
  mpi: "MPI",
  cuda: "CUDA call",
  nccl: "NCCL call",
  nvtx: "NVTX range",
  kernel: "Kernel",
  copy: "Copy",
  mprof: "mprof, or not recorded",
  path: "Critical path",
};
const MOST_ARROWS_DRAWN = 600;
const ON_SLICE_TEXT = "#10141a";

function fitted(context, text, width) {
  const characters = Math.floor(width / 5.5);
  let shown = text.slice(0, characters);
  while (shown && context.measureText(shown).width > width) shown = shown.slice(0, -2);
  return shown.length === text.length ? text : shown.length > 2 ? `${shown.slice(0, -2)}…` : "";
}

function fillItem({ context, view, colours }, item, opacity, x, y, width, height) {
  const dimmed = view.matchingNames && !view.matchingNames[view.items.name[item]];
  context.globalAlpha = dimmed ? 0.12 : opacity;
  context.fillStyle = colours[view.nameOf(item).kind];
  context.fillRect(x, y, width, height);
}

// Its share of MPI fills it from below.
function drawBlock(paint, item, left, y, width, height) {
  const { context, view, colours } = paint;
  const { busy, mpi } = blockShares(view.items.extra[item]);
  const dashes = width > 12 ? Math.min(4, height / 2) : 0;
  const mpiHeight = busy ? ((height - dashes) * mpi) / busy : 0;
  fillItem(paint, item, 0.2 + 0.8 * busy, left, y + dashes, width, height - dashes - mpiHeight);
  for (let x = 0; dashes && x < width - 3; x += 12) context.fillRect(left + x, y, 4, dashes / 2);
  context.fillStyle = colours.mpi;
  context.fillRect(left, y + height - mpiHeight, width, mpiHeight);
}

function drawWideItem(paint, item, left, right, y, height) {
  const { context, view } = paint;
  const width = right - left - (right - left > 6 ? 1 : 0);
  if (view.items.count[item] > 1) {
    drawBlock(paint, item, left, y, width, height);
    return;
  }
  fillItem(paint, item, 1, left, y, width, height);
  if (width > 24 && height > 12) {
    context.fillStyle = ON_SLICE_TEXT;
    context.fillText(fitted(context, view.nameOf(item).label, width - 6), left + 3, y + height / 2 + 0.5);
  }
}

// Of the items in one pixel, the one whose colour it gets: a match if there is one, else the
// longest. Only the first few are looked at.
function representative(view, first, last) {
  const { start, end, name } = view.items;
  let best = first;
  for (let item = first; item <= Math.min(last, first + 8); item++) {
    if (view.matchingNames?.[name[item]]) return item;
    if (end[item] - start[item] > end[best] - start[best]) best = item;
  }
  return best;
}

function drawRow(paint, row) {
  const { view } = paint;
  const { start, end, busyBefore } = view.items;
  const y = view.y(row.top);
  const height = row.height - 1;
  const step = view.isCompact ? 2 : 1;
  const narrowNs = step * view.nsPerPixel;
  let item = firstAtLeast(end, row.first, row.last, view.start);
  while (item <= row.last && start[item] <= view.end) {
    const left = Math.max(GUTTER, view.x(start[item]));
    if (end[item] - start[item] >= narrowNs) {
      drawWideItem(paint, item, left, Math.min(view.width, view.x(end[item])), y, height);
      item++;
      continue;
    }
    // All that start in this pixel, as strong as they keep it busy.
    const pixel = Math.floor(left / step) * step;
    let last = firstAtLeast(start, item + 1, row.last, view.time(pixel + step)) - 1;
    if (end[last] - start[last] >= narrowNs) last--;
    const busy = (busyBefore[last + 1] - busyBefore[item]) / narrowNs;
    fillItem(paint, representative(view, item, last), Math.min(1, 0.2 + busy), pixel, y, step, height);
    item = last + 1;
  }
}

function drawAxis({ context, view, colours }) {
  const { step, instants } = timeTicks(view.start, view.end, (view.width - GUTTER) / 120);
  context.fillStyle = colours.card;
  context.fillRect(0, 0, view.width, AXIS_HEIGHT);
  context.fillStyle = colours.line;
  context.fillRect(0, AXIS_HEIGHT - 1, view.width, 1);
  context.fillRect(GUTTER - 1, 0, 1, view.height);
  context.fillStyle = colours.faint;
  for (const time of instants) {
    const x = Math.round(view.x(time));
    context.fillRect(x, AXIS_HEIGHT - 14, 1, 13);
    context.fillText(formatInstant(time, step), x + 4, AXIS_HEIGHT / 2);
  }
}

function drawLabels({ context, view, colours }, rank) {
  const plain = context.font;
  const y = view.y(view.isCompact ? (rank.top + rank.bottom) / 2 : rank.top + 11);
  context.font = `600 ${plain}`;
  context.fillStyle = rank.rank === view.marked?.rank ? colours.path : colours.text;
  if (rank.rank === view.marked?.rank) context.fillRect(0, view.y(rank.top), 4, rank.bottom - rank.top);
  context.fillText(`Rank ${rank.rank}`, 8, y);
  context.font = plain;
  context.fillStyle = colours.faint;
  context.fillText(fitted(context, rank.host, GUTTER - 86), 78, y);
  for (const row of view.isCompact ? [] : rank.rows) {
    if (row.depth === 0) {
      context.fillText(fitted(context, row.track, GUTTER - 28), 20, view.y(row.top + row.height / 2));
    }
  }
}

// A message arrives at the end of its receive; a launch, at the start of its work.
function arrowPoints(view, from, to) {
  const [fromRow, toRow] = [view.rowOf(from), view.rowOf(to)];
  return [
    view.x(view.items.start[from]), view.y(fromRow.top + fromRow.height / 2),
    view.x((toRow.gpu ? view.items.start : view.items.end)[to]), view.y(toRow.top + toRow.height / 2),
  ];
}

function strokeArrows({ context, view, colours }, arrows, opacity) {
  const { from, to } = view.timeline.arrows;
  context.beginPath();
  for (const arrow of arrows) {
    const [x0, y0, x1, y1] = arrowPoints(view, from[arrow], to[arrow]);
    const angle = Math.atan2(y1 - y0, x1 - x0);
    context.moveTo(x0, y0);
    context.lineTo(x1, y1);
    for (const side of [-0.45, 0.45]) {
      context.moveTo(x1, y1);
      context.lineTo(x1 - 6 * Math.cos(angle + side), y1 - 6 * Math.sin(angle + side));
    }
  }
  context.globalAlpha = opacity;
  context.strokeStyle = colours.text;
  context.stroke();
}

// The arrows that start in view; null if they are too many to read.
function visibleArrows(view, rows) {
  const { from } = view.timeline.arrows;
  const arrows = [];
  for (const row of rows) {
    const first = firstAtLeast(view.items.end, row.first, row.last, view.start);
    const last = firstAtLeast(view.items.start, first, row.last, view.end) - 1;
    for (let i = firstAtLeast(from, 0, from.length - 1, first); from[i] <= last; i++) {
      if (arrows.push(i) > MOST_ARROWS_DRAWN) return null;
    }
  }
  return arrows;
}

function drawSelection(paint, arrows) {
  const { context, view, colours } = paint;
  const row = view.rowOf(view.selected);
  if (row.top === null) return;
  const left = Math.max(0, view.x(view.items.start[view.selected]));
  const right = Math.min(view.width + 4, view.x(view.items.end[view.selected]));
  context.globalAlpha = 1;
  context.lineWidth = 2;
  context.strokeStyle = colours.text;
  if (right >= left) context.strokeRect(left - 1, view.y(row.top), right - left + 2, row.height - 1);
  strokeArrows(paint, arrows, 1);
}

export function drawTimeline(canvas, view, selectedArrows) {
  const context = prepareCanvas(canvas, view.width, view.height);
  const colours = Object.fromEntries(
    [...Object.keys(KINDS), "card", "stripe", "line", "text", "faint"].map((name) => [name, themeColour(name)]));
  const paint = { context, view, colours };
  const ranks = view.visibleRanks();
  const rows = ranks.flatMap((rank) => rank.rows)
    .filter((row) => view.y(row.top + row.height) > AXIS_HEIGHT && view.y(row.top) < view.height);

  for (const rank of ranks) {
    context.fillStyle = rank.rank % 2 ? colours.stripe : colours.card;
    context.fillRect(0, view.y(rank.top), view.width, rank.bottom - rank.top);
    drawLabels(paint, rank);
  }
  context.save();
  context.rect(GUTTER, 0, view.width, view.height);
  context.clip();
  for (const row of rows) drawRow(paint, row);
  const arrows = view.showsArrows ? visibleArrows(view, rows) : [];
  strokeArrows(paint, arrows ?? [], arrows?.length > 100 ? 0.25 : 0.55);
  if (view.selected >= 0) drawSelection(paint, selectedArrows);
  context.restore();

  drawAxis(paint);
  if (!arrows) context.fillText("Zoom in to see arrows", 8, AXIS_HEIGHT / 2);
}
