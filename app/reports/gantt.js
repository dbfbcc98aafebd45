// The Gantt chart, on a canvas. A frame costs in proportion to what is visible, not to the number of jobs.

const AXIS = 26;
const TALLEST = 680;
const MOST_LINES = 3000;
const FONT = "12px system-ui, sans-serif";
const COLOURS = {
  ink: "#1f2933", muted: "#66727f", grid: "#e7eaee", faded: "#e3e9ef", match: "#2f9e77", red: "#c0392b",
  job: "#a9c7e4", thinJob: "#3d74ad", critical: "#f0a04b", thinCritical: "#c96a0a",
};

const formatter = new Intl.NumberFormat("en", { maximumSignificantDigits: 17 });
// In full, short of the float residue in the last place of `size`: a difference has that of its terms.
function number(value, size = value) {
  for (let digits = 1; digits <= 15; digits++) {
    const rounded = Number(value.toPrecision(digits));
    if (Math.abs(rounded - value) <= Math.abs(size) * Number.EPSILON) return formatter.format(rounded);
  }
  return formatter.format(value);
}
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

// The first place in 0..length at which `reached` holds, given that it holds from there on.
function firstPlace(length, reached) {
  let low = 0, high = length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (reached(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

class Gantt {
  constructor(canvas, scroller, nodes) {
    Object.assign(this, { canvas, scroller, nodes, pen: canvas.getContext("2d") });
    this.lane = clamp(Math.floor((TALLEST - AXIS) / nodes.length), 4, 44);
    this.bar = this.lane < 10 ? this.lane - 1 : Math.round(this.lane * 0.7);
    this.height = Math.min(AXIS + this.lane * nodes.length, TALLEST);
    canvas.parentElement.style.height = `${AXIS + this.lane * nodes.length}px`;
    canvas.style.height = `${this.height}px`;
    this.pen.font = FONT;
    this.widestName = Math.max(0, ...nodes.map((node) => this.pen.measureText(node).width));
  }

  show(view) {
    const { lane, start, finish } = view.jobs;
    this.byLane = this.nodes.map(() => []);
    lane.forEach((place, job) => this.byLane[place].push(job));
    for (const jobs of this.byLane) jobs.sort((a, b) => start[a] - start[b] || finish[a] - finish[b]);
    this.critical = new Uint8Array(lane.length);
    for (const job of view.path) this.critical[job] = 1;
    const span = view.end - view.origin || 1;
    Object.assign(this, { view, span, from: view.origin, to: view.origin + span, matches: null, picked: -1 });
  }

  setRange(from, to) {
    const { origin } = this.view;
    const length = clamp(to - from, Math.max(this.span * 1e-9, origin * 1e-14), this.span);
    this.from = clamp((from + to - length) / 2, origin, origin + (this.span - length));
    this.to = this.from + length;
  }

  zoom(factor, around = (this.from + this.to) / 2) {
    this.setRange(around - (around - this.from) / factor, around + (this.to - around) / factor);
  }

  pan(pixels) {
    this.setRange(this.from + pixels / this.scale, this.to + pixels / this.scale);
  }

  reveal(job) {
    const { lane, start, finish } = this.view.jobs;
    const margin = 4 * (finish[job] - start[job]) || (2 * this.span) / this.byLane[lane[job]].length;
    this.setRange(start[job] - margin, finish[job] + margin);
    this.scroller.scrollTop = lane[job] * this.lane - this.height / 2;
    this.picked = job;
  }

  get left() { return Math.min(this.widestName + 14, 190, this.width / 3); }
  get scale() { return (this.width - this.left - 16) / (this.to - this.from); }
  x(time) { return this.left + (time - this.from) * this.scale; }
  y(lane) { return AXIS + (lane + 0.5) * this.lane - this.top; }
  timeAt(x) { return this.from + (x - this.left) / this.scale; }
  laneAt(y) { return Math.floor((y - AXIS + this.top) / this.lane); }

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

  draw({ path, transfers }) {
    const { canvas, pen, view } = this;
    this.width = canvas.clientWidth;
    this.top = this.scroller.scrollTop;
    canvas.width = this.width * devicePixelRatio;
    canvas.height = this.height * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(pen, { font: FONT, textBaseline: "middle" });
    const first = Math.max(0, this.laneAt(AXIS));
    const last = Math.min(this.nodes.length - 1, this.laneAt(this.height));
    this.drawAxes(first, last);
    pen.save();
    pen.beginPath();
    pen.rect(this.left - 2, AXIS, this.width, this.height);
    pen.clip();
    this.drawHatched(view.outages, this.lane - 2, "#f4f6f8", "#b4bcc6");
    this.drawHatched(view.lost, this.bar, "#fbe3e0", COLOURS.red);
    const crowded = transfers && !this.drawEdges((edge) => view.edges.transfer[edge] > 0, COLOURS.muted);
    for (let lane = first; lane <= last; lane++) this.drawLane(lane, path);
    if (view.bound !== null) this.drawBound();
    if (this.picked >= 0) this.drawPicked();
    pen.restore();
    return { crowded };
  }

  drawAxes(first, last) {
    const { pen } = this;
    const rough = Math.max(90, 9 * number(Math.round(this.to)).length + 40) / this.scale;
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
    pen.textAlign = "center";
    for (let tick = Math.ceil(this.from / step - 1e-9); tick * step <= this.to + step * 1e-9; tick++) {
      const x = Math.round(this.x(tick * step)), text = number(tick * step + 0);
      pen.fillStyle = COLOURS.grid;
      pen.fillRect(x, AXIS - 4, 1, this.height);
      pen.fillStyle = COLOURS.muted;
      pen.fillText(text, Math.min(x, this.width - pen.measureText(text).width / 2), 12);
    }
    Object.assign(pen, { textAlign: "right", fillStyle: COLOURS.ink });
    const stride = Math.ceil(14 / this.lane);
    for (let lane = Math.ceil(first / stride) * stride; lane <= last; lane += stride) {
      const y = this.y(lane);
      if (y > AXIS) pen.fillText(this.fitted(this.nodes[lane], this.left - 12, 1), this.left - 10, y);
    }
  }

  drawLane(lane, path) {
    const { pen, from, to, scale, left } = this;
    const { name, start, finish } = this.view.jobs;
    const jobs = this.byLane[lane], top = this.y(lane) - this.bar / 2;
    const sparse = name.length <= 1000;
    const marks = [];
    const painted = [-1, -1, -1];
    pen.textAlign = "center";
    for (let i = firstPlace(jobs.length, (i) => finish[jobs[i]] >= from); i < jobs.length; i++) {
      const job = jobs[i];
      if (start[job] > to) break;
      const x = left + (Math.max(start[job], from) - from) * scale;
      const width = left + (Math.min(finish[job], to) - from) * scale - x;
      const rank = this.matches ? 2 * this.matches[job] : Number(path && this.critical[job]);
      const colour = [this.matches ? COLOURS.faded : COLOURS.job, COLOURS.critical, COLOURS.match][rank];
      if (width >= 3) {
        pen.fillStyle = colour;
        pen.fillRect(x + 0.5, top, width - 1, this.bar);
        if (width < 16 || this.bar < 12) continue;
        pen.fillStyle = rank === 2 ? "white" : this.matches ? COLOURS.muted : COLOURS.ink;
        pen.fillText(this.fitted(name[job], width - 6, 5), x + width / 2, top + this.bar / 2 + 0.5);
      } else if (Math.floor(x + width) > painted[rank]) {
        painted[rank] = Math.floor(x + width);
        const dark = sparse && !this.matches && [COLOURS.thinJob, COLOURS.thinCritical][rank];
        marks.push({ rank, x, width, colour: dark || colour });
      }
    }
    // Thin jobs go on top, the important ones last, so that a wide neighbour hides none.
    for (const { rank, x, width, colour } of marks.sort((a, b) => a.rank - b.rank)) {
      pen.fillStyle = colour;
      pen.fillRect(Math.floor(x), top, Math.max(Math.ceil(width), sparse || rank === 2 ? 2 : 1), this.bar);
    }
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

  drawHatched({ lane, start, finish }, height, ground, stripe) {
    const { pen } = this;
    lane.forEach((place, i) => {
      const from = Math.max(this.x(start[i]), 0), to = Math.min(this.x(finish[i]), this.width);
      const top = this.y(place) - height / 2;
      if (to < from || top > this.height || top + height < 0) return;
      pen.save();
      pen.beginPath();
      pen.rect(from, top, Math.max(to - from, 2), height);
      Object.assign(pen, { fillStyle: ground, strokeStyle: stripe });
      pen.fill();
      pen.clip();
      pen.beginPath();
      for (let x = from - height; x < to; x += 7) {
        pen.moveTo(x, top + height);
        pen.lineTo(x + height, top);
      }
      pen.stroke();
      pen.restore();
    });
  }

  // A line from where each wanted edge's data leaves to where it arrives, dashed on to where it is used.
  // Returns false, and draws nothing, if too many are in view to tell apart.
  drawEdges(wanted, colour, withWaits = false) {
    if (!this.view.edges) return true;
    const { pen } = this;
    const { source, target, transfer } = this.view.edges, { lane, start, finish } = this.view.jobs;
    const lines = new Path2D(), waits = new Path2D(), dots = new Path2D();
    for (let edge = 0, count = 0; edge < source.length; edge++) {
      const a = source[edge], b = target[edge], arrival = finish[a] + transfer[edge];
      if (!wanted(edge) || finish[a] > this.to || (withWaits ? start[b] : arrival) < this.from) continue;
      if (++count > MOST_LINES) return false;
      const side = (Math.sign(lane[b] - lane[a]) || 1) * (this.bar / 2 + 1);
      const x = this.x(arrival), y = this.y(lane[b]) + (lane[a] === lane[b] ? side : -side);
      lines.moveTo(this.x(finish[a]), this.y(lane[a]) + side);
      lines.lineTo(x, y);
      dots.moveTo(x, y);
      dots.arc(x, y, 2, 0, 2 * Math.PI);
      if (!withWaits) continue;
      waits.moveTo(Math.max(x, 0), y);
      waits.lineTo(Math.min(this.x(start[b]), this.width), y);
    }
    Object.assign(pen, { strokeStyle: colour, fillStyle: colour });
    pen.stroke(lines);
    pen.fill(dots);
    pen.setLineDash([3, 3]);
    pen.stroke(waits);
    pen.setLineDash([]);
    return true;
  }

  drawBound() {
    const { pen } = this;
    const x = Math.round(this.x(this.view.bound));
    pen.fillStyle = COLOURS.ink;
    for (let y = AXIS; y < this.height; y += 8) pen.fillRect(x, y, 1, 4);
  }

  drawPicked() {
    const { pen, picked } = this;
    const { edges, jobs } = this.view;
    this.drawEdges((edge) => edges.source[edge] === picked || edges.target[edge] === picked, COLOURS.ink, true);
    const from = Math.max(this.x(jobs.start[picked]), 0), to = Math.min(this.x(jobs.finish[picked]), this.width);
    Object.assign(pen, { strokeStyle: COLOURS.ink, lineWidth: 2 });
    if (to >= from) pen.strokeRect(from, this.y(jobs.lane[picked]) - this.bar / 2, Math.max(to - from, 1), this.bar);
  }
}
