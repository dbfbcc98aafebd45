// The controls around the chart. Names enter the page as text only.

const MOST_ROWS = 200;
const element = (id) => document.getElementById(id);
const { nodes, views } = JSON.parse(element("data").textContent);
const canvas = element("gantt"), tip = element("tip"), search = element("search");
const chart = new Gantt(canvas, element("scroller"), nodes);
let matching = [], visited = -1, dragged = null, pending = false;

function draw() {
  pending = false;
  const { crowded } = chart.draw({ path: element("show-path").checked, transfers: element("show-transfers").checked });
  const { origin } = chart.view;
  const rounded = (time) => number(Number(time.toPrecision(4 + Math.log10((origin + chart.span) / (chart.to - chart.from)))));
  const whole = chart.from <= origin && chart.to >= origin + chart.span;
  element("range").textContent = [
    crowded && "Zoom in to see the transfers.",
    chart.view.bound !== null && "The dashed line is the lower bound.",
    whole ? `Time ${number(origin)} to ${number(chart.view.end)}` : `Time ${rounded(chart.from)} to ${rounded(chart.to)}`,
  ].filter(Boolean).join(" ");
}

function redraw() {
  if (!pending) requestAnimationFrame(draw);
  pending = true;
}

// Listen for an event, and draw the chart again afterwards.
function on(target, event, act) {
  target.addEventListener(event, (details) => { act(details); redraw(); }, { passive: false });
}

function make(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function showView(view) {
  chart.show(view);
  const transfers = view.edges ? view.edges.transfer.filter((time) => time > 0).length : 0;
  element("show-transfers").checked = transfers > 0 && transfers <= 60;
  element("show-transfers").parentElement.hidden = !transfers;
  element("show-path").parentElement.hidden = !view.path.length;
  element("key-outages").hidden = !view.outages.lane.length;
  element("key-lost").hidden = !view.lost.lane.length;
  find();
}

function find() {
  const { name, lane } = chart.view.jobs;
  const wanted = search.value.trim().toLowerCase();
  const onNode = nodes.map((node) => node.toLowerCase().includes(wanted));
  matching = [...name.keys()].filter((job) => onNode[lane[job]] || name[job].toLowerCase().includes(wanted));
  const exact = wanted ? matching.findIndex((job) => name[job].toLowerCase() === wanted) : -1;
  if (exact > 0) matching.unshift(...matching.splice(exact, 1));
  chart.matches = wanted ? new Uint8Array(name.length) : null;
  if (wanted) for (const job of matching) chart.matches[job] = 1;
  visited = chart.picked = -1;
  element("found").textContent =
    (wanted ? `${number(matching.length)} of ${number(name.length)} match` : number(name.length)) +
    (matching.length > MOST_ROWS ? `; the first ${MOST_ROWS} are listed` : "");
  element("jobs").tBodies[0].replaceChildren(...matching.slice(0, MOST_ROWS).map(jobRow));
}

function jobRow(job) {
  const { name, lane, start, finish } = chart.view.jobs;
  const row = make("tr", "");
  const times = [start[job], finish[job], finish[job] - start[job]].map((time) => make("td", number(time, finish[job]), "n"));
  row.append(make("td", name[job]), make("td", nodes[lane[job]]), ...times, make("td", chart.critical[job] ? "yes" : ""));
  on(row, "click", () => {
    chart.reveal(job);
    element("scroller").scrollIntoView({ block: "nearest" });
  });
  return row;
}

function describe({ name, lane, start, finish }, i) {
  return [name[i], `on ${nodes[lane[i]]}, ${number(start[i])} to ${number(finish[i])} (${number(finish[i] - start[i], finish[i])})`];
}

function neighbours(job, label, near, far) {
  const { edges, jobs } = chart.view;
  const found = edges ? [...edges[near].keys()].filter((edge) => edges[near][edge] === job) : [];
  const names = found.slice(0, 6).map((edge) =>
    jobs.name[edges[far][edge]] + (edges.transfer[edge] ? ` (transfer ${number(edges.transfer[edge])})` : ""));
  return found.length && `${label} ${names.join(", ")}${found.length > 6 ? ` and ${found.length - 6} more` : ""}`;
}

function linesAt(x, y) {
  const { jobs, lost, outages } = chart.view, job = chart.picked;
  if (job >= 0) {
    const links = [neighbours(job, "after", "target", "source"), neighbours(job, "before", "source", "target")];
    return [...describe(jobs, job), chart.critical[job] && "on the critical path", ...links].filter(Boolean);
  }
  const lane = chart.laneAt(y), time = chart.timeAt(x);
  const under = (rows) => rows.lane.findIndex((place, i) => place === lane && rows.start[i] <= time && time <= rows.finish[i]);
  const loss = under(lost), outage = under(outages);
  if (loss >= 0) return [...describe(lost, loss), "lost when the node left"];
  if (outage >= 0) return [nodes[lane], `away from ${number(outages.start[outage])} to ${number(outages.finish[outage])}`];
  return x < chart.left && y >= AXIS && lane < nodes.length ? [nodes[lane]] : [];
}

function point({ offsetX, offsetY, clientX, clientY }) {
  chart.picked = chart.jobAt(offsetX, offsetY);
  const lines = linesAt(offsetX, offsetY);
  tip.replaceChildren(...lines.map((line) => make("div", line)));
  tip.hidden = !lines.length;
  tip.style.left = `${Math.max(4, Math.min(clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${clientY + tip.offsetHeight + 24 > innerHeight ? clientY - tip.offsetHeight - 12 : clientY + 18}px`;
}

on(canvas, "pointerdown", (event) => {
  dragged = event.clientX;
  canvas.setPointerCapture(event.pointerId);
  point(event);
});
on(canvas, "pointermove", (event) => {
  if (dragged === null) return point(event);
  chart.pan(dragged - event.clientX);
  dragged = event.clientX;
  tip.hidden = true;
});
on(canvas, "lostpointercapture", () => (dragged = null));
on(canvas, "pointerleave", (event) => {
  if (event.pointerType !== "touch") [tip.hidden, chart.picked] = [true, -1];
});
on(canvas, "dblclick", (event) => chart.zoom(3, chart.timeAt(event.offsetX)));
on(canvas, "wheel", (event) => {
  // A plain scroll belongs to the page. Browsers report a pinch as a scroll with Ctrl.
  if (event.ctrlKey || event.metaKey) chart.zoom(Math.exp(-clamp(event.deltaY, -40, 40) / 100), chart.timeAt(event.offsetX));
  else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) chart.pan(event.deltaX);
  else return;
  event.preventDefault();
});
on(canvas, "keydown", ({ key }) => {
  if (key === "ArrowLeft" || key === "ArrowRight") chart.pan(key === "ArrowLeft" ? -80 : 80);
  if (key === "+" || key === "-") chart.zoom(key === "+" ? 2 : 0.5);
});
on(element("zoom-in"), "click", () => chart.zoom(2));
on(element("zoom-out"), "click", () => chart.zoom(0.5));
on(element("zoom-all"), "click", () => chart.setRange(chart.view.origin, chart.view.origin + 2 * chart.span));
on(element("view"), "change", (event) => showView(views[event.target.selectedIndex]));
on(search, "input", find);
on(search, "keydown", ({ key }) => {
  if (key === "Enter" && matching.length) chart.reveal(matching[++visited % matching.length]);
});
for (const id of ["show-path", "show-transfers"]) element(id).addEventListener("change", redraw);
element("scroller").addEventListener("scroll", redraw);
addEventListener("scroll", () => (tip.hidden = true));
addEventListener("resize", redraw);

element("view").append(...views.map((view) => make("option", view.title)));
element("view").hidden = views.length < 2;
showView(views[0]);
draw();
