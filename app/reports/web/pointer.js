// The mouse, fingers and keys on the chart: what is pointed at, panning and zooming.

const canvas = element("gantt"), tip = element("tip"), chart = new Gantt(canvas);
const pressed = new Map();

// Listen for an event, and draw the chart again afterwards.
function on(target, event, act) {
  target.addEventListener(event, (details) => { act(details); redraw(); }, { passive: false });
}

function describe({ name, node, start, finish, work }, i) {
  const length = amount(work ? work[i] : finish[i] - start[i], finish[i]);
  return [name[i], `${data.hasNodes ? `on ${nodes[node[i]]}, ` : ""}${moment(start[i])} to ${moment(finish[i])} (${length})`];
}

function neighbours(job, label, near, far) {
  const { edges, jobs } = chart.view;
  const found = edges ? [...edges[near].keys()].filter((edge) => edges[near][edge] === job) : [];
  const names = found.slice(0, 6).map((edge) =>
    jobs.name[edges[far][edge]] + (edges.transfer[edge] ? ` (transfer ${number(edges.transfer[edge])})` : ""));
  return found.length && `${label} ${names.join(", ")}${found.length > 6 ? ` and ${found.length - 6} more` : ""}`;
}

function jobLines(job) {
  const { jobs, orders } = chart.view, order = jobs.order?.[job];
  const due = orders.due[order] ?? null, late = orders.tardiness[order];
  return [
    ...describe(jobs, job),
    order >= 0 && `order ${orders.name[order]}${due === null ? "" : `, due ${moment(due)}`}${late ? `, late by ${amount(late, due + late)}` : ""}`,
    jobs.setup?.[job] && `set-up of ${amount(jobs.setup[job])} from ${moment(jobs.setupStart[job])}`,
    jobs.cores?.[job] > 1 && counted(jobs.cores[job], "core"),
    jobs.needs?.[job] && `needs ${jobs.needs[job]}`,
    chart.critical[job] && "on the critical path",
    neighbours(job, "after", "target", "source"),
    neighbours(job, "before", "source", "target"),
  ].filter(Boolean);
}

function linesAt(x, y) {
  if (chart.picked >= 0) return jobLines(chart.picked);
  const { lost, outages, lanes, resources } = chart.view;
  const lane = chart.laneAt(y), node = chart.nodeOf(lane), time = chart.timeAt(x), resource = resources[chart.stripAt(y)];
  if (y < AXIS) return [];
  if (resource) {
    const level = resource.level[firstPlace(resource.time.length, (i) => resource.time[i] > time) - 1] ?? 0;
    return [resource.name, `${number(level)} of ${number(resource.capacity)} in use`];
  }
  if (node >= nodes.length) return [];
  if (x < chart.left) return [lanes.name[lane] || nodes[node]];
  const breaks = data.breaks[data.calendar[node]];
  const under = (rows, here) => rows.start.findIndex((start, i) => here(i) && start <= time && time <= rows.finish[i]);
  const loss = under(lost, (i) => lost.lane[i] === lane), outage = under(outages, (i) => outages.node[i] === node);
  const rest = under(breaks, () => true), span = (rows, i) => `from ${moment(rows.start[i])} to ${moment(rows.finish[i])}`;
  if (loss >= 0) return [...describe(lost, loss), "lost when the node left"];
  if (outage >= 0) return [nodes[node], `away ${span(outages, outage)}`];
  return rest >= 0 ? [nodes[node], `break ${span(breaks, rest)}`] : [];
}

function point({ offsetX, offsetY, clientX, clientY }) {
  chart.picked = chart.jobAt(offsetX, offsetY);
  const lines = linesAt(offsetX, offsetY);
  tip.replaceChildren(...lines.map((line) => make("div", line)));
  tip.hidden = !lines.length;
  tip.style.left = `${Math.max(4, Math.min(clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${clientY + tip.offsetHeight + 24 > innerHeight ? clientY - tip.offsetHeight - 12 : clientY + 18}px`;
}

// One pointer drags the time under it along. With a second, the time under that one stays where it is.
function drag({ pointerId, offsetX, offsetY }) {
  const before = pressed.get(pointerId), other = [...pressed].find(([id]) => id !== pointerId)?.[1];
  const now = { x: offsetX, y: offsetY }, apart = ({ x, y }) => Math.max(20, Math.hypot(x - other.x, y - other.y));
  if (other) chart.zoom(apart(now) / apart(before), chart.timeAt(other.x));
  else chart.pan(before.x - now.x);
  pressed.set(pointerId, now);
  tip.hidden = true;
}

on(canvas, "pointerdown", (event) => {
  pressed.set(event.pointerId, { x: event.offsetX, y: event.offsetY });
  canvas.setPointerCapture(event.pointerId);
  point(event);
});
on(canvas, "pointermove", (event) => (pressed.has(event.pointerId) ? drag(event) : point(event)));
for (const end of ["pointerup", "pointercancel"]) on(canvas, end, ({ pointerId }) => pressed.delete(pointerId));
on(canvas, "pointerleave", (event) => {
  if (event.pointerType !== "touch") [tip.hidden, chart.picked] = [true, -1];
});
// Safari would zoom the whole page as well.
on(canvas, "touchmove", (event) => event.touches.length > 1 && event.cancelable && event.preventDefault());
on(canvas, "dblclick", (event) => chart.zoom(3, chart.timeAt(event.offsetX)));
on(canvas, "wheel", (event) => {
  // A plain scroll belongs to the page. Browsers report a pinch on a touchpad as a scroll with Ctrl.
  if (event.ctrlKey || event.metaKey) chart.zoom(Math.exp(-clamp(event.deltaY, -40, 40) / 100), chart.timeAt(event.offsetX));
  else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) chart.pan(event.deltaX);
  else return;
  event.preventDefault();
});
on(canvas, "keydown", ({ key }) => {
  if (key === "ArrowLeft" || key === "ArrowRight") chart.pan(key === "ArrowLeft" ? -80 : 80);
  if (key === "+" || key === "-") chart.zoom(key === "+" ? 2 : 0.5);
});
addEventListener("scroll", () => (tip.hidden = true));
