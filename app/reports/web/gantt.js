// Drawing the Gantt chart on a canvas. Binary search finds the bars in sight, so large schedules stay quick.

const MOST_LINES = 3000;
const SMALL_FONT = "10px system-ui, sans-serif";
const COLOURS = {
  ink: "#1f2933",
  muted: "#66727f",
  grid: "#e7eaee",
  divider: "#c5ccd4",
  red: "#c0392b",
  job: "#a9c7e4",
  thinJob: "#3d74ad",
  critical: "#f0a04b",
  thinCritical: "#c96a0a",
  match: "#2f9e77",
  filteredOut: "#e3e9ef",
  noOrder: "#cfd5dc",
  setup: "#7f6bb3",
  break: "#dde1e6d0",
  resource: "#8fcbb5",
  replan: "#12805c",
};
const OUTAGE = { ground: "#f4f6f8", stripe: "#b4bcc6" };
const LOST_WORK = { ground: "#fbe3e0", stripe: COLOURS.red };

// Hues step by the golden angle, which keeps neighbouring orders apart however many there are.
function orderColour(order) {
  if (order === NONE) return COLOURS.noOrder;
  const hue = (210 + order * 137.508) % 360;
  const lightness = [76, 68, 85][order % 3];
  return `hsl(${hue} 62% ${lightness}%)`;
}

class Gantt extends Frame {
  // `options` come from chartOptions(). The answer says whether the transfers were too many to draw.
  draw(options, width, pixelRatio) {
    const { canvas, pen, view } = this;
    this.width = width;
    canvas.width = width * pixelRatio;
    canvas.height = this.height * pixelRatio;
    pen.scale(pixelRatio, pixelRatio);
    pen.font = FONT;
    pen.textBaseline = "middle";
    const firstLane = Math.max(0, this.laneAt(AXIS_HEIGHT));
    const lastLane = Math.min(this.jobsByLane.length - 1, this.laneAt(this.height - 1));

    this.drawTimeAxis();
    this.drawLaneNames(firstLane, lastLane);
    this.clipped(0, () => view.resources.forEach((resource, place) => this.drawResource(resource, place)));

    let tooManyTransfers = false;
    this.clipped(this.left - 2, () => {
      this.drawFaults();
      if (options.transfers) {
        tooManyTransfers = !this.drawEdges((edge) => view.edges.transfer[edge] > 0, COLOURS.muted);
      }
      const labels = new Map(); // By job. They are drawn after the breaks, to stay readable.
      for (let lane = firstLane; lane <= lastLane; lane++) this.drawLane(lane, options, labels);
      if (firstLane <= lastLane) {
        for (let node = this.nodeOf(firstLane); node <= this.nodeOf(lastLane); node++) this.drawBreaks(node);
      }
      for (const label of labels.values()) this.drawLabel(label);
      this.drawDues(firstLane, lastLane);
      if (data.replannedAt !== null) this.drawReplan();
      if (view.bound !== null) this.drawMoment(view.bound, COLOURS.ink);
      if (options.due !== null) this.drawMoment(options.due, COLOURS.red);
      if (this.picked !== NONE) this.drawPicked();
    });
    return { tooManyTransfers };
  }

  // Draw only below the axis, and to the right of `left`.
  clipped(left, draw) {
    const { pen } = this;
    pen.save();
    pen.beginPath();
    pen.rect(left, AXIS_HEIGHT, this.width, this.height);
    pen.clip();
    draw();
    pen.restore();
  }

  // Fill a stretch of time, as far as it is in sight.
  fillSpan(start, finish, { top, height }) {
    const left = this.x(Math.max(start, this.from));
    const right = this.x(Math.min(finish, this.to));
    if (right > left) this.pen.fillRect(left, top, right - left, height);
  }

  drawTimeAxis() {
    const { pen } = this;
    const widestNumber = 9 * number(Math.round(this.to)).length + 30;
    const roomPerTick = Math.max(hasDates ? 76 : 70, widestNumber);
    pen.textAlign = "center";
    for (const { time, label } of axisTicks(this.from, this.to, roomPerTick / this.pixelsPerTime)) {
      const x = Math.round(this.x(time));
      const half = this.textWidth(label) / 2;
      pen.fillStyle = COLOURS.grid;
      pen.fillRect(x, AXIS_HEIGHT - 4, 1, this.height);
      pen.fillStyle = COLOURS.muted;
      pen.fillText(label, clamp(x, half, this.width - half), 12);
    }
  }

  // Where lanes are thinner than the text, only some are named. Lines divide nodes that have several lanes.
  drawLaneNames(firstLane, lastLane) {
    const { pen } = this;
    const { name, first } = this.view.lanes;
    const severalPerNode = name.length > nodes.length;
    const lanesPerName = Math.ceil(14 / this.laneHeight);
    let lastNamed = -Infinity;
    pen.textAlign = "right";
    for (let lane = firstLane; lane <= lastLane; lane++) {
      const y = this.y(lane);
      if (severalPerNode && lane > firstLane && first[this.nodeOf(lane)] === lane) {
        pen.fillStyle = COLOURS.divider;
        pen.fillRect(0, y - this.laneHeight / 2, this.width, 1);
      }
      const hasRoom = severalPerNode ? lane - lastNamed >= lanesPerName : lane % lanesPerName === 0;
      if (name[lane] && hasRoom && y > AXIS_HEIGHT) {
        pen.fillStyle = COLOURS.ink;
        pen.fillText(this.fitted(name[lane], this.left - 12, 1), this.left - 10, y);
        lastNamed = lane;
      }
    }
  }

  // Where thin bars share a pixel, the one with the highest `layer` shows.
  jobStyle(job, options) {
    const critical = options.path && this.critical[job];
    if (this.isFilteredOut(job)) return { layer: 0, fill: COLOURS.filteredOut, text: COLOURS.muted };
    if (options.byOrder) return { layer: 1, fill: orderColour(this.view.jobs.order[job]), underlined: critical };
    if (this.matches) return { layer: 2, fill: COLOURS.match, text: "white" };
    if (critical) return { layer: 1, fill: COLOURS.critical, thinFill: COLOURS.thinCritical };
    return { layer: 0, fill: COLOURS.job, thinFill: COLOURS.thinJob };
  }

  // Draws the lane's bars, and adds to `labels` the names that have room.
  drawLane(lane, options, labels) {
    const { name, start, finish } = this.view.jobs;
    const jobs = this.jobsByLane[lane];
    const thinBars = [];
    const lastPixelByLayer = [-1, -1, -1]; // Of many thin bars in one pixel, only the first is drawn.
    for (let i = firstIndex(jobs.length, (i) => finish[jobs[i]] >= this.from); i < jobs.length; i++) {
      const job = jobs[i];
      const bar = this.sliceExtent(job, lane);
      this.drawSetup(job, bar); // It may be in sight even if the job is not.
      if (start[job] > this.to) break;
      const x = this.x(Math.max(start[job], this.from));
      const width = this.x(Math.min(finish[job], this.to)) - x;
      const style = this.jobStyle(job, options);
      if (width >= 3) {
        const continuesBelow = this.lanesOfTallJob.get(job)?.has(lane + 1);
        this.drawWideBar(x, width, bar, style.fill, style.underlined && !continuesBelow);
        const { top, height } = this.jobExtent(job);
        if (width >= 11 && height >= 12) {
          const colour = style.text ?? COLOURS.ink;
          labels.set(job, { name: name[job], x: x + width / 2, y: top + height / 2 + 0.5, width, height, colour });
        }
      } else if (Math.floor(x + width) > lastPixelByLayer[style.layer]) {
        lastPixelByLayer[style.layer] = Math.floor(x + width);
        thinBars.push({ x, width, bar, style });
      }
    }
    // Thin bars come last, so that a wide neighbour hides none of them.
    thinBars.sort((a, b) => a.style.layer - b.style.layer);
    for (const thinBar of thinBars) this.drawThinBar(thinBar);
  }

  drawSetup(job, bar) {
    const { setup, setupStart, start } = this.view.jobs;
    if (!setup?.[job]) return;
    this.pen.fillStyle = this.isFilteredOut(job) ? COLOURS.filteredOut : COLOURS.setup;
    this.fillSpan(setupStart[job], start[job], { top: bar.top + bar.height / 4, height: bar.height / 2 });
  }

  drawWideBar(x, width, { top, height }, fill, underlined) {
    const { pen } = this;
    const gap = width > 8 ? 1 : 0.5;
    pen.fillStyle = fill;
    pen.fillRect(x + gap, top, width - 2 * gap, height);
    if (underlined) {
      pen.fillStyle = COLOURS.ink;
      pen.fillRect(x + gap, top + height - 2, width - 2 * gap, 2);
    }
  }

  // Among few jobs a thin bar must stand out, so it is darker and wider. So must a match among many.
  drawThinBar({ x, width, bar, style }) {
    const fewJobs = this.view.jobs.name.length <= 1000;
    const isMatch = this.matches !== null && style.layer > 0;
    const leastWidth = fewJobs || isMatch ? 2 : 1;
    this.pen.fillStyle = fewJobs ? (style.thinFill ?? style.fill) : style.fill;
    this.pen.fillRect(Math.floor(x), bar.top, Math.max(Math.ceil(width), leastWidth), bar.height);
  }

  // A name that is too long for its bar is set smaller, then upright, and only then shortened.
  drawLabel({ name, x, y, width, height, colour }) {
    const { pen } = this;
    const smallScale = 0.8;
    const length = this.textWidth(name);
    const fitsSmall = length * smallScale <= width - 2;
    const upright = !fitsSmall && length * smallScale <= height - 1;
    const small = length > width - 4 && (fitsSmall || upright);
    pen.save();
    pen.translate(x, y);
    if (upright) pen.rotate(-Math.PI / 2);
    if (small) pen.scale(smallScale, smallScale);
    pen.fillStyle = colour;
    pen.textAlign = "center";
    pen.fillText(small ? name : this.fitted(name, width - 4, 5), 0, 0);
    pen.restore();
  }

  // In translucent grey, through which a job that pauses still shows.
  drawBreaks(node) {
    const { start, finish } = data.breaks[data.calendar[node]];
    const extent = this.nodeExtent(node);
    this.pen.fillStyle = COLOURS.break;
    const firstInSight = firstIndex(start.length, (i) => finish[i] > this.from);
    for (let i = firstInSight; i < start.length && start[i] < this.to; i++) {
      this.fillSpan(start[i], finish[i], extent);
    }
  }

  // A wedge at the due date, in the lane of the order's last job. A late order has a line on to its finish.
  drawDues(firstLane, lastLane) {
    const { pen } = this;
    const { orders, jobs } = this.view;
    const size = this.wedgeSize;
    const wedges = [];
    for (const order of this.ordersWithWedges(firstLane, lastLane)) {
      const job = orders.last[order];
      const due = orders.due[order];
      const late = orders.tardiness[order] > 0;
      const x = this.x(due);
      const top = this.y(jobs.lane[job] - 0.5) + 1;
      pen.fillStyle = late ? COLOURS.red : COLOURS.ink;
      if (late) this.fillSpan(due, jobs.finish[job], { top, height: 1.5 });
      if (due < this.from || due > this.to) continue;
      pen.beginPath();
      pen.moveTo(x - 0.7 * size, top);
      pen.lineTo(x + 0.7 * size, top);
      pen.lineTo(x, top + size);
      pen.fill();
      wedges.push({ name: orders.name[order], x, top, late });
    }
    if (this.laneHeight >= 28) this.nameWedges(wedges);
  }

  // Each order's name to the left of its wedge, as far as there is room after the wedge before it.
  nameWedges(wedges) {
    const { pen } = this;
    const halfWedge = 0.7 * this.wedgeSize;
    const takenUntil = new Map(); // By row.
    pen.save();
    pen.font = SMALL_FONT;
    pen.textAlign = "right";
    for (const { name, x, top, late } of wedges.sort((a, b) => a.x - b.x)) {
      const right = x - halfWedge - 2;
      const room = right - (takenUntil.get(top) ?? this.left) - 2;
      takenUntil.set(top, x + halfWedge);
      const text = this.fitted(name, Math.min(room, 110), 5);
      if (!text) continue;
      const width = this.textWidth(text);
      pen.fillStyle = "#ffffffd0";
      pen.fillRect(right - width - 1, top - 1, width + 2, 10);
      pen.fillStyle = late ? COLOURS.red : COLOURS.ink;
      pen.fillText(text, right, top + 4.5);
    }
    pen.restore();
  }

  drawResource({ name, capacity, time, level }, place) {
    const { pen } = this;
    const floor = AXIS_HEIGHT + this.lanesHeight + STRIP_HEIGHT * (place + 1) - this.scrollTop - 2;
    const room = STRIP_HEIGHT - 14;
    const ceiling = floor - room;
    if (floor < AXIS_HEIGHT || ceiling > this.height) return;

    const steps = new Path2D();
    const firstInSight = Math.max(0, firstIndex(time.length, (i) => time[i] > this.from) - 1);
    for (let i = firstInSight; i + 1 < time.length && time[i] < this.to; i++) {
      const left = this.x(Math.max(time[i], this.from));
      const right = this.x(Math.min(time[i + 1], this.to));
      steps.rect(left, floor, right - left, (-room * level[i]) / (capacity || 1));
    }
    pen.fillStyle = COLOURS.resource;
    pen.fill(steps);

    pen.fillStyle = COLOURS.muted;
    for (const top of [ceiling, floor]) this.fillSpan(this.from, this.to, { top, height: 0.6 });
    pen.textAlign = "right";
    pen.fillText(`of ${number(capacity)}`, this.left - 10, floor - room / 2 + 8);
    pen.fillStyle = COLOURS.ink;
    pen.fillText(this.fitted(name, this.left - 12, 1), this.left - 10, floor - room / 2 - 7);
  }

  drawFaults() {
    const { outages, lost } = this.view;
    outages.node.forEach((node, i) => {
      this.drawHatched(outages.start[i], outages.finish[i], this.nodeExtent(node), OUTAGE);
    });
    lost.lane.forEach((lane, i) => {
      this.drawHatched(lost.start[i], lost.finish[i], this.barExtent(lane), LOST_WORK);
    });
  }

  drawHatched(start, finish, { top, height }, { ground, stripe }) {
    const { pen } = this;
    const left = Math.max(this.x(start), 0);
    const right = Math.min(this.x(finish), this.width);
    if (right < left || top > this.height || top + height < 0) return;
    pen.save();
    pen.beginPath();
    pen.rect(left, top, Math.max(right - left, 2), height);
    pen.fillStyle = ground;
    pen.fill();
    pen.clip();
    pen.beginPath();
    for (let x = left - height; x < right; x += 7) {
      pen.moveTo(x, top + height);
      pen.lineTo(x + height, top);
    }
    pen.strokeStyle = stripe;
    pen.stroke();
    pen.restore();
  }

  // For each wanted dependency, a line from where its data leaves to a dot where it arrives. `withWaits` adds
  // a dashed line from there to the start of the job. Returns false, and draws nothing, if the lines in sight
  // are too many to tell apart.
  drawEdges(isWanted, colour, { withWaits = false } = {}) {
    const { pen } = this;
    const { edges, jobs } = this.view;
    if (!edges) return true;
    const lines = new Path2D();
    const dots = new Path2D();
    const waits = new Path2D();
    let count = 0;
    for (let edge = 0; edge < edges.source.length; edge++) {
      const source = edges.source[edge];
      const target = edges.target[edge];
      const departure = jobs.finish[source];
      const arrival = departure + edges.transfer[edge];
      const end = withWaits ? jobs.start[target] : arrival;
      if (!isWanted(edge) || departure > this.to || end < this.from) continue;
      count++;
      if (count > MOST_LINES) return false;

      // A line joins the edges of the bars that face each other. Within one lane, it runs below the bars.
      const sourceY = this.edgeOfBar(source, { above: jobs.lane[target] < jobs.lane[source] });
      const targetY = this.edgeOfBar(target, { above: jobs.lane[target] > jobs.lane[source] });
      const arrivalX = this.x(arrival);
      lines.moveTo(this.x(departure), sourceY);
      lines.lineTo(arrivalX, targetY);
      dots.moveTo(arrivalX, targetY);
      dots.arc(arrivalX, targetY, 2, 0, 2 * Math.PI);
      if (withWaits) {
        waits.moveTo(Math.max(arrivalX, 0), targetY);
        waits.lineTo(Math.min(this.x(end), this.width), targetY);
      }
    }
    pen.strokeStyle = colour;
    pen.fillStyle = colour;
    pen.stroke(lines);
    pen.fill(dots);
    pen.setLineDash([3, 3]);
    pen.stroke(waits);
    pen.setLineDash([]);
    return true;
  }

  // Just above or just below a job's bar.
  edgeOfBar(job, { above }) {
    const { top, height } = this.jobExtent(job);
    return above ? top - 1 : top + height + 1;
  }

  drawReplan() {
    this.drawPresent(data.replannedAt);
  }

  // The green line between the past and what is planned.
  drawPresent(time) {
    if (time < this.from || time > this.to) return;
    this.pen.fillStyle = COLOURS.replan;
    this.pen.fillRect(Math.round(this.x(time)) - 1, AXIS_HEIGHT, 2, this.height);
  }

  // A dashed vertical line.
  drawMoment(time, colour) {
    const x = Math.round(this.x(time));
    this.pen.fillStyle = colour;
    for (let y = AXIS_HEIGHT; y < this.height; y += 8) this.pen.fillRect(x, y, 1, 4);
  }

  // The picked job's outline and its dependencies.
  drawPicked() {
    const { picked } = this;
    const { edges } = this.view;
    const touchesPicked = (edge) => edges.source[edge] === picked || edges.target[edge] === picked;
    this.drawEdges(touchesPicked, COLOURS.ink, { withWaits: true });
    this.outline(picked);
  }

  outline(job) {
    const { pen } = this;
    const { start, finish } = this.view.jobs;
    const left = Math.max(this.x(start[job]), 0);
    const right = Math.min(this.x(finish[job]), this.width);
    if (right < left) return;
    const { top, height } = this.jobExtent(job);
    pen.strokeStyle = COLOURS.ink;
    pen.lineWidth = 2;
    pen.strokeRect(left, top, Math.max(right - left, 2), height);
  }
}
