// The Gantt chart, on a canvas. A frame costs in proportion to what is visible, not to the number of jobs.

const MOST_LINES = 3000;
const COLOURS = {
  ink: "#1f2933", muted: "#66727f", grid: "#e7eaee", faded: "#e3e9ef", match: "#2f9e77", red: "#c0392b",
  job: "#a9c7e4", thinJob: "#3d74ad", critical: "#f0a04b", thinCritical: "#c96a0a",
  setup: "#7f6bb3", rest: "#dde1e6d0",
};
// Steps of the golden angle keep neighbouring orders apart, however many there are.
const orderColour = (order) => (order < 0 ? "#cfd5dc" : `hsl(${(210 + order * 137.508) % 360} 62% ${[76, 68, 85][order % 3]}%)`);

class Gantt extends Frame {
  draw(shown, width, sharpness) {
    const { canvas, pen, view } = this;
    this.width = width;
    canvas.width = width * sharpness;
    canvas.height = this.height * sharpness;
    pen.scale(sharpness, sharpness);
    Object.assign(pen, { font: FONT, textBaseline: "middle" });
    const first = Math.max(0, this.laneAt(AXIS));
    const last = Math.min(this.byLane.length - 1, this.laneAt(this.height - 1));
    this.drawAxes(first, last);
    this.clipped(0, () => view.resources.forEach((resource, place) => this.drawResource(resource, place)));
    let crowded = false;
    this.clipped(this.left - 2, () => {
      view.outages.node.forEach((node, i) => this.drawHatched(view.outages, i, ...this.band(node), "#f4f6f8", "#b4bcc6"));
      view.lost.lane.forEach((lane, i) => this.drawHatched(view.lost, i, this.y(lane) - this.bar / 2, this.bar, "#fbe3e0", COLOURS.red));
      crowded = shown.transfers && !this.drawEdges((edge) => view.edges.transfer[edge] > 0, COLOURS.muted);
      const labels = [];
      for (let lane = first; lane <= last; lane++) this.drawLane(lane, shown, labels);
      for (let node = this.nodeOf(first); node <= this.nodeOf(last) && first <= last; node++) this.drawBreaks(node);
      for (const label of labels) this.drawLabel(label);
      this.drawDues(first, last);
      if (view.bound !== null) this.drawMoment(view.bound, COLOURS.ink);
      if (shown.due !== null) this.drawMoment(shown.due, COLOURS.red);
      if (this.picked >= 0) this.drawPicked();
    });
    return { crowded };
  }

  clipped(left, draw) {
    const { pen } = this;
    pen.save();
    pen.beginPath();
    pen.rect(left, AXIS, this.width, this.height);
    pen.clip();
    draw();
    pen.restore();
  }

  // A stretch of time, cut to the range that is shown.
  fillSpan(start, finish, top, height) {
    const from = this.x(Math.max(start, this.from)), to = this.x(Math.min(finish, this.to));
    if (to > from) this.pen.fillRect(from, top, to - from, height);
  }

  drawAxes(first, last) {
    const { pen } = this, { name, first: firstLane } = this.view.lanes;
    const room = Math.max(clock.start === null ? 70 : 76, 9 * number(Math.round(this.to)).length + 30);
    pen.textAlign = "center";
    for (const [time, text] of ticks(this.from, this.to, room / this.scale)) {
      const x = Math.round(this.x(time)), half = pen.measureText(text).width / 2;
      pen.fillStyle = COLOURS.grid;
      pen.fillRect(x, AXIS - 4, 1, this.height);
      pen.fillStyle = COLOURS.muted;
      pen.fillText(text, clamp(x, half, this.width - half), 12);
    }
    pen.textAlign = "right";
    const stride = Math.ceil(14 / this.lane), grouped = name.length > nodes.length;
    for (let lane = first, named = -Infinity; lane <= last; lane++) {
      const y = this.y(lane);
      pen.fillStyle = "#c5ccd4";
      if (grouped && lane > first && firstLane[this.nodeOf(lane)] === lane) pen.fillRect(0, y - this.lane / 2, this.width, 1);
      if (!name[lane] || y <= AXIS || (grouped ? lane - named < stride : lane % stride)) continue;
      pen.fillStyle = COLOURS.ink;
      pen.fillText(this.fitted(name[lane], this.left - 12, 1), this.left - 10, y);
      named = lane;
    }
  }

  // A job's rank decides which of two thin ones is on top.
  looks(job, shown) {
    const byOrder = shown.orders && orderColour(this.view.jobs.order[job]);
    if (this.matches && !this.matches[job]) return { rank: 0, fill: COLOURS.faded, text: COLOURS.muted };
    if (byOrder) return { rank: 1, fill: byOrder, underlined: shown.path && this.critical[job] };
    if (this.matches) return { rank: 2, fill: COLOURS.match, text: "white" };
    if (shown.path && this.critical[job]) return { rank: 1, fill: COLOURS.critical, thin: COLOURS.thinCritical };
    return { rank: 0, fill: COLOURS.job, thin: COLOURS.thinJob };
  }

  drawLane(lane, shown, labels) {
    const { pen, from, to, bar } = this;
    const { name, start, finish, setup, setupStart } = this.view.jobs;
    const jobs = this.byLane[lane], top = this.y(lane) - bar / 2;
    const sparse = name.length <= 1000;
    const marks = [];
    const painted = [-1, -1, -1];
    for (let i = firstPlace(jobs.length, (i) => finish[jobs[i]] >= from); i < jobs.length; i++) {
      const job = jobs[i];
      if (setup?.[job]) {
        pen.fillStyle = this.matches && !this.matches[job] ? COLOURS.faded : COLOURS.setup;
        this.fillSpan(setupStart[job], start[job], top + bar / 4, bar / 2);
      }
      if (start[job] > to) break;
      const x = this.x(Math.max(start[job], from)), width = this.x(Math.min(finish[job], to)) - x;
      const { rank, fill, thin, text = COLOURS.ink, underlined } = this.looks(job, shown);
      if (width >= 3) {
        pen.fillStyle = fill;
        const gap = width > 8 ? 1 : 0.5;
        pen.fillRect(x + gap, top, width - 2 * gap, bar);
        pen.fillStyle = COLOURS.ink;
        if (underlined) pen.fillRect(x + gap, top + bar - 2, width - 2 * gap, 2);
        if (width >= 11 && bar >= 12) labels.push({ name: name[job], x: x + width / 2, y: top + bar / 2 + 0.5, width, text });
      } else if (Math.floor(x + width) > painted[rank]) {
        painted[rank] = Math.floor(x + width);
        marks.push({ rank, x, width, colour: (sparse && thin) || fill });
      }
    }
    // Thin jobs go on top, the important ones last, so that a wide neighbour hides none.
    for (const { rank, x, width, colour } of marks.sort((a, b) => a.rank - b.rank)) {
      pen.fillStyle = colour;
      pen.fillRect(Math.floor(x), top, Math.max(Math.ceil(width), sparse || (rank && this.matches) ? 2 : 1), bar);
    }
  }

  // A name that is too long for its bar is set smaller, then upright, and only then shortened.
  drawLabel({ name, x, y, width, text }) {
    const { pen } = this;
    const length = pen.measureText(name).width, small = 0.8;
    const upright = length * small > width - 2 && length * small <= this.bar - 1;
    const size = length > width - 4 && (upright || length * small <= width - 2) ? small : 1;
    pen.save();
    pen.translate(x, y);
    pen.rotate(upright ? -Math.PI / 2 : 0);
    pen.scale(size, size);
    Object.assign(pen, { fillStyle: text, textAlign: "center" });
    pen.fillText(size < 1 ? name : this.fitted(name, width - 4, 5), 0, 0);
    pen.restore();
  }

  // A veil over the lane, through which a job that pauses still shows.
  drawBreaks(node) {
    const { start, finish } = data.breaks[data.calendar[node]], band = this.band(node);
    this.pen.fillStyle = COLOURS.rest;
    for (let i = firstPlace(start.length, (i) => finish[i] > this.from); i < start.length && start[i] < this.to; i++) {
      this.fillSpan(start[i], finish[i], ...band);
    }
  }

  // A wedge at the due date, in the lane of the order's last job. A late order has a line on to its finish.
  drawDues(first, last) {
    const { pen } = this, { orders, jobs } = this.view, size = clamp(this.lane / 4, 3, 7);
    orders.last.forEach((job, order) => {
      const due = orders.due[order], lane = jobs.lane[job], late = orders.tardiness[order] > 0;
      if (due === null || !(lane >= first && lane <= last) || (this.matches && !this.matches[job])) return;
      const x = this.x(due), y = this.y(lane - 0.5) + 1;
      pen.fillStyle = late ? COLOURS.red : COLOURS.ink;
      if (late) this.fillSpan(due, jobs.finish[job], y, 1.5);
      if (due < this.from || due > this.to) return;
      pen.beginPath();
      for (const corner of [[x - 0.7 * size, y], [x + 0.7 * size, y], [x, y + size]]) pen.lineTo(...corner);
      pen.fill();
    });
  }

  drawResource({ name, capacity, time, level }, place) {
    const { pen } = this;
    const floor = AXIS + this.lanesHeight + STRIP * (place + 1) - this.top - 2, room = STRIP - 14;
    if (floor < AXIS || floor - room > this.height) return;
    const steps = new Path2D();
    for (let i = Math.max(0, firstPlace(time.length, (i) => time[i] > this.from) - 1); i + 1 < time.length && time[i] < this.to; i++) {
      const from = this.x(Math.max(time[i], this.from)), to = this.x(Math.min(time[i + 1], this.to));
      steps.rect(from, floor, to - from, (-room * level[i]) / (capacity || 1));
    }
    pen.fillStyle = "#8fcbb5";
    pen.fill(steps);
    Object.assign(pen, { fillStyle: COLOURS.muted, textAlign: "right" });
    for (const y of [floor - room, floor]) this.fillSpan(this.from, this.to, y, 0.6);
    pen.fillText(`of ${number(capacity)}`, this.left - 10, floor - room / 2 + 8);
    pen.fillStyle = COLOURS.ink;
    pen.fillText(this.fitted(name, this.left - 12, 1), this.left - 10, floor - room / 2 - 7);
  }

  drawHatched({ start, finish }, i, top, height, ground, stripe) {
    const { pen } = this;
    const from = Math.max(this.x(start[i]), 0), to = Math.min(this.x(finish[i]), this.width);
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

  drawMoment(time, colour) {
    const { pen } = this;
    const x = Math.round(this.x(time));
    pen.fillStyle = colour;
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
