// What the timeline shows: the window of time, where each row lies, and what is selected.
import { firstAtLeast } from "./data.js";

export const GUTTER = 210;
export const AXIS_HEIGHT = 24;
const SHORTEST_WINDOW_NS = 20;

export class View {
  constructor(job) {
    this.job = job;
    this.timeline = job.timeline;
    this.items = job.timeline.items;
    this.start = job.start;
    this.end = Math.max(job.end, job.start + SHORTEST_WINDOW_NS);
    this.width = this.height = 1;
    this.scroll = 0;
    this.selected = -1;
    this.marked = null; // the rank that a finding pointed to
    this.matchingNames = null;
    this.showsArrows = this.showsPath = true;
    this.isCompact = job.timeline.rows.length > 150;
    this.layOut();
  }

  // Ranks, each with its critical path, then threads, then streams. Tracks keep their rows together.
  layOut() {
    const byRank = new Map(this.job.ranks.map((rank) => [rank.rank, { ...rank, rows: [] }]));
    for (const row of this.timeline.rows) {
      row.top = null;
      if (this.showsPath || !row.isPath) byRank.get(row.rank)?.rows.push(row);
    }
    const order = new Intl.Collator("en", { numeric: true }).compare;
    const rowHeight = this.isCompact ? 6 : 20;
    let top = 0;
    this.ranks = [...byRank.values()];
    for (const rank of this.ranks) {
      rank.rows.sort((a, b) =>
        b.isPath - a.isPath || a.gpu - b.gpu || order(a.track, b.track) || a.depth - b.depth);
      rank.top = top;
      top += this.isCompact ? 1 : 20;
      for (const row of rank.rows) {
        row.top = top;
        top += row.height = row.isPath ? rowHeight / 2 : rowHeight;
      }
      rank.bottom = top = Math.max(top + (this.isCompact ? 1 : 4), rank.top + 12);
    }
    this.rows = this.ranks.flatMap((rank) => rank.rows);
    this.rankBottoms = this.ranks.map((rank) => rank.bottom);
    this.extent = top + AXIS_HEIGHT;
  }

  get nsPerPixel() {
    return (this.end - this.start) / Math.max(1, this.width - GUTTER);
  }

  x(time) {
    return GUTTER + (time - this.start) / this.nsPerPixel;
  }

  time(x) {
    return this.start + (x - GUTTER) * this.nsPerPixel;
  }

  y(top) {
    return top - this.scroll + AXIS_HEIGHT;
  }

  rowOf(item) {
    return this.timeline.rows[this.items.rowOf[item]];
  }

  nameOf(item) {
    return this.timeline.names[this.items.name[item]];
  }

  ranksBetween(top, bottom) {
    const find = (y) => firstAtLeast(this.rankBottoms, 0, this.ranks.length - 1, y);
    return this.ranks.slice(find(top + 1), find(bottom) + 1);
  }

  visibleRanks() {
    return this.ranksBetween(this.scroll, this.scroll + this.height - AXIS_HEIGHT);
  }

  setWindow(start, end) {
    const whole = Math.max(this.job.end - this.job.start, SHORTEST_WINDOW_NS);
    const span = Math.min(Math.max(end - start, SHORTEST_WINDOW_NS), whole);
    this.start = Math.min(Math.max((start + end - span) / 2, this.job.start),
      this.job.start + whole - span);
    this.end = this.start + span;
  }

  zoom(factor, around = (this.start + this.end) / 2) {
    this.setWindow(around - (around - this.start) * factor, around + (this.end - around) * factor);
  }

  pan(pixels) {
    const shift = pixels * this.nsPerPixel;
    this.setWindow(this.start + shift, this.end + shift);
  }

  nearestItem(row, time) {
    const after = Math.min(firstAtLeast(this.items.end, row.first, row.last, time), row.last);
    const nearer = after > row.first && time - this.items.end[after - 1] < this.items.start[after] - time;
    return nearer ? after - 1 : after;
  }

  // -1 if there is none within a few pixels.
  itemAt(x, y) {
    const top = y + this.scroll - AXIS_HEIGHT;
    const row = this.ranksBetween(top, top + 1)[0]?.rows.find((candidate) =>
      candidate.top <= top && top < candidate.top + candidate.height);
    if (!row || x < GUTTER || y < AXIS_HEIGHT) return -1;
    const item = this.nearestItem(row, this.time(x));
    return this.x(this.items.start[item]) - 3 <= x && x <= this.x(this.items.end[item]) + 3 ? item : -1;
  }
}
