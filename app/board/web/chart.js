"use strict";
// The report's chart, in the board's colours, with the present, the frozen zone, pins and a step being dragged.

const BOARD_COLOURS = {
  planned: "#b3cde8",
  late: "#f1b4ab",
  moved: "#f5c566",
  running: "#8ed0b3",
  done: "#c0c7d0",
  sameOrder: "#3d74ad",
  frozen: "#3d74ad1c",
  barred: "#ffffffc8",
};
const BREAKDOWN = { ground: "#fbe3e060", stripe: "#c0392b70" };
const DRAW_OPTIONS = { path: false, transfers: false, byOrder: false, due: null };
// Two charts at once need quieter lines and nights than the report's one.
Object.assign(COLOURS, { divider: "#eceff2", break: "#e9ecf0cc" });

class BoardChart extends Gantt {
  showPlan(plan, sizes) {
    this.plan = plan.use();
    this.show(plan.view, sizes);
    this.freeze = 0;
    this.breakdowns = []; // Each has its `nodes`, and a `begin` and an `end` on the wall clock.
    this.chosenJob = NONE;
    this.chosenOrder = NONE;
    this.ghost = null; // While a step is being moved: its { job, node, start }.
  }

  jobStyle(job) {
    const { plan } = this;
    if (this.isFilteredOut(job)) return { layer: 0, fill: COLOURS.filteredOut, text: COLOURS.muted };
    if (this.chosenOrder !== NONE && plan.orderOf(job) === this.chosenOrder) {
      return { layer: 2, fill: BOARD_COLOURS.sameOrder, text: "white" };
    }
    if (plan.stages[job] === "done") return { layer: 0, fill: BOARD_COLOURS.done, text: "#4b5662" };
    if (plan.stages[job] === "running") return { layer: 1, fill: BOARD_COLOURS.running };
    if (plan.moved.has(this.view.jobs.name[job])) return { layer: 2, fill: BOARD_COLOURS.moved };
    return plan.isLate(job) ? { layer: 1, fill: BOARD_COLOURS.late } : { layer: 0, fill: BOARD_COLOURS.planned };
  }

  // Where a step's name does not fit, its order's may, or that without the letters with which most orders begin.
  drawLabel(label) {
    const { plan } = this;
    const order = this.view.orders.name[plan.orderOf(plan.jobNamed.get(label.name))];
    const names = order === undefined ? [label.name] : [label.name, order];
    if (order?.startsWith(plan.orderPrefix)) names.push(order.slice(plan.orderPrefix.length));
    const fits = (scale) => names.find((name) => this.textWidth(name) * scale <= label.width - 4);
    const name = fits(1) ?? fits(0.8);
    if (name) super.drawLabel({ ...label, name });
    else if (order === undefined) super.drawLabel(label);
  }

  // The line for the present takes the place of the report's line for the replan.
  drawReplan() {}

  paint() {
    this.plan.use();
    this.draw(DRAW_OPTIONS, this.canvas.clientWidth, devicePixelRatio);
    this.clipped(this.left - 2, () => {
      this.drawFrozenZone();
      this.drawBreakdowns();
      this.drawPins();
      this.drawPresent(this.plan.now);
      if (this.chosenJob !== NONE) this.outline(this.chosenJob);
      if (this.ghost) this.drawGhost();
    });
  }

  get allLanes() {
    return { top: AXIS_HEIGHT, height: this.height };
  }

  drawFrozenZone() {
    if (!this.freeze) return;
    const end = this.plan.now + this.freeze;
    this.pen.fillStyle = BOARD_COLOURS.frozen;
    this.fillSpan(this.plan.now, end, this.allLanes);
    if (end >= this.from && end <= this.to) this.drawMoment(end, BOARD_COLOURS.sameOrder);
  }

  // Translucent, so that a step which the plan in force still has there shows through.
  drawBreakdowns() {
    for (const { nodes: names, begin, end } of this.breakdowns) {
      const from = Math.max(timeOfMoment(begin), this.from);
      const to = Math.min(timeOfMoment(end), this.to);
      for (const node of names.map((name) => nodes.indexOf(name))) {
        if (node !== NONE && from < to) this.drawHatched(from, to, this.nodeExtent(node), BREAKDOWN);
      }
    }
  }

  drawPins() {
    const { pen, plan } = this;
    pen.fillStyle = COLOURS.ink;
    pen.strokeStyle = "white";
    pen.lineWidth = 1.5;
    for (const name of plan.pins.keys()) {
      const job = plan.jobNamed.get(name);
      if (job === undefined || plan.stages[job] !== "waiting") continue;
      pen.beginPath();
      pen.arc(this.x(this.view.jobs.start[job]) + 1, this.jobExtent(job).top + 2, 4, 0, 2 * Math.PI);
      pen.fill();
      pen.stroke();
    }
  }

  // The machines that cannot do the step fade.
  drawGhost() {
    const { pen } = this;
    const { job, node, start } = this.ghost;
    const able = new Set(this.plan.ableMachines(job));
    pen.fillStyle = BOARD_COLOURS.barred;
    for (const other of indices(nodes)) {
      if (!able.has(other)) this.fillSpan(this.from, this.to, this.nodeExtent(other));
    }
    const { jobs, lanes } = this.view;
    const { top, height } = this.barExtent(node === jobs.node[job] ? jobs.lane[job] : lanes.first[node]);
    const width = Math.max(workOf(jobs, job) * this.pixelsPerTime, 4);
    pen.fillStyle = able.has(node) ? "#f5c566cc" : "#f1b4abcc";
    pen.strokeStyle = able.has(node) ? COLOURS.ink : COLOURS.red;
    pen.lineWidth = 1.5;
    pen.fillRect(this.x(start), top, width, height);
    pen.strokeRect(this.x(start), top, width, height);
  }

  // The step by which a moved bar's start goes: the finest round one that can be seen.
  get snapStep() {
    const least = 2 / this.pixelsPerTime;
    if (!hasDates) return roundStep(least);
    const seconds = [60, 300, 900, 1800, 3600].find((step) => step >= Math.max(least * clock.seconds, 60)) ?? 3600;
    return seconds / clock.seconds;
  }

  snapped(time) {
    const step = this.snapStep;
    const zero = hasDates ? -(clock.start % 3600) / clock.seconds : 0;
    return Number((zero + Math.round((time - zero) / step) * step).toPrecision(14));
  }
}
