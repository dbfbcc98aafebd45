// Where things lie in the Gantt chart: its range of time, its lanes, and below them a strip per resource.

const AXIS = 26;
const STRIP = 54;
const TALLEST = 680;
const FONT = "12px system-ui, sans-serif";

class Frame {
  constructor(canvas) {
    Object.assign(this, { canvas, pen: canvas.getContext("2d"), top: 0 });
  }

  show(view, thinnest = 4, tallest = TALLEST) {
    const { lane, start, finish } = view.jobs, lanes = view.lanes.name.length;
    this.byLane = view.lanes.name.map(() => []);
    lane.forEach((place, job) => this.byLane[place].push(job));
    for (const jobs of this.byLane) jobs.sort((a, b) => start[a] - start[b] || finish[a] - finish[b]);
    this.critical = new Uint8Array(lane.length);
    for (const job of view.path) this.critical[job] = 1;
    const strips = STRIP * view.resources.length;
    this.lane = clamp(Math.floor((tallest - AXIS - Math.min(strips, tallest / 2)) / lanes), thinnest, 44);
    this.bar = this.lane < 10 ? this.lane - 1 : Math.round(this.lane * 0.75);
    this.lanesHeight = this.lane * lanes;
    this.fullHeight = AXIS + this.lanesHeight + strips;
    this.height = Math.min(this.fullHeight, tallest);
    this.pen.font = FONT;
    const names = [...view.lanes.name, ...view.resources.map(({ name }) => name), strips ? "of 1,000" : ""];
    this.widestName = names.reduce((widest, name) => Math.max(widest, this.pen.measureText(name).width), 0);
    const span = view.end - view.origin || 1;
    Object.assign(this, { view, span, from: view.origin, to: view.origin + span, matches: null, picked: -1 });
  }

  setRange(from, to) {
    const { origin } = this.view;
    const length = clamp(to - from, Math.max(this.span * 1e-9, origin * 1e-14), this.span);
    this.from = clamp((from + to - length) / 2, origin, origin + (this.span - length));
    this.to = this.from + length;
  }

  showAll() {
    this.setRange(this.view.origin, this.view.origin + 2 * this.span);
  }

  zoom(factor, around = (this.from + this.to) / 2) {
    this.setRange(around - (around - this.from) / factor, around + (this.to - around) / factor);
  }

  pan(pixels) {
    this.setRange(this.from + pixels / this.scale, this.to + pixels / this.scale);
  }

  zoomTo(job) {
    const { lane, start, finish } = this.view.jobs;
    const margin = 4 * (finish[job] - start[job]) || (2 * this.span) / this.byLane[lane[job]].length;
    this.setRange(start[job] - margin, finish[job] + margin);
  }

  get left() { return Math.min(this.widestName + 14, 190, this.width / 3); }
  get scale() { return (this.width - this.left - 16) / (this.to - this.from); }
  x(time) { return this.left + (time - this.from) * this.scale; }
  y(lane) { return AXIS + (lane + 0.5) * this.lane - this.top; }
  timeAt(x) { return this.from + (x - this.left) / this.scale; }
  laneAt(y) { return Math.floor((y - AXIS + this.top) / this.lane); }
  stripAt(y) { return Math.floor((y - AXIS + this.top - this.lanesHeight) / STRIP); }
  nodeOf(lane) { return firstPlace(nodes.length, (node) => this.view.lanes.first[node + 1] > lane); }

  // The top and the height of all the lanes of a node.
  band(node) {
    const { first } = this.view.lanes;
    return [this.y(first[node] - 0.5), (first[node + 1] - first[node]) * this.lane];
  }

  // The job under the pointer. One that is too thin to point at wins within a few pixels.
  jobAt(x, y) {
    const jobs = (x >= this.left - 3 && y >= AXIS && this.byLane[this.laneAt(y)]) || [];
    const { start, finish } = this.view.jobs;
    const time = this.timeAt(x), reach = 3 / this.scale;
    const offCentre = (job) => Math.abs((start[job] + finish[job]) / 2 - time);
    let found = -1;
    for (let i = firstPlace(jobs.length, (i) => finish[jobs[i]] >= time - reach); i < jobs.length; i++) {
      const job = jobs[i];
      if (start[job] > time + reach) break;
      if (found < 0 || offCentre(job) < offCentre(found)) found = job;
    }
    return found;
  }

  // The text, shortened in the middle to fit; nothing if fewer than `fewest` characters would remain.
  fitted(text, room, fewest) {
    const whole = this.pen.measureText(text).width;
    if (whole <= room) return text;
    const letters = [...text];
    for (let length = Math.floor((letters.length * room) / whole); length >= fewest; length--) {
      const head = (length - 1) >> 1;
      const short = [...letters.slice(0, head), "…", ...letters.slice(letters.length - (length - 1 - head))].join("");
      if (this.pen.measureText(short).width <= room) return short;
    }
    return "";
  }
}
