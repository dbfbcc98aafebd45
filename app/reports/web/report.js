// The controls. What the page shows follows from their values alone, so that it matches them after Back.

const search = element("search"), scroller = element("scroller");
const chosen = (id) => element(id).selectedIndex - 1;
const viewName = ({ title }) => title.slice(0, title.lastIndexOf(": "));
const tables = {
  jobs: new Table("jobs", goTo),
  path: new Table("path", goTo),
  orders: new Table("orders", (order) => choose("order", order)),
  load: new Table("load", (node) => choose("node", node)),
};
let matching = [], visited = -1, pending = false;

function shown() {
  const [path, transfers, orders] = ["show-path", "show-transfers", "by-order"].map((id) => element(id).checked);
  const { edges, jobs } = chart.view;
  return { path, transfers: transfers && !!edges, orders: orders && !!jobs.order, due: chart.view.orders.due[chosen("order")] ?? null };
}

function rangeText() {
  const { from, to, span, view: { origin, end } } = chart;
  const rounded = (time) => Number(time.toPrecision(4 + Math.log10((origin + span) / (to - from))));
  const [first, last] = from <= origin && to >= origin + span ? [origin, end] : [rounded(from), rounded(to)];
  return clock.start === null ? `Time ${number(first)} to ${amount(last)}` : `${date(first)} to ${date(last)}`;
}

function draw() {
  pending = false;
  if (!canvas.clientWidth) return;
  chart.top = scroller.scrollTop;
  const { crowded } = chart.draw(shown(), canvas.clientWidth, devicePixelRatio);
  element("range").textContent = `${crowded ? "Zoom in to see the transfers. " : ""}${rangeText()}`;
}

function redraw() {
  if (!pending) requestAnimationFrame(draw);
  pending = true;
}

function showView() {
  const view = views[element("view").selectedIndex], { jobs, orders, load } = view;
  chart.show(view);
  canvas.parentElement.style.height = `${chart.fullHeight}px`;
  canvas.style.height = `${chart.height}px`;
  const present = {
    path: view.path.length, transfers: view.edges?.transfer.some(Boolean), order: jobs.order, setup: jobs.setup,
    rest: data.breaks.some(({ start }) => start.length), due: orders.due.some((due) => due !== null),
    late: orders.tardiness.some(Boolean), outage: view.outages.node.length, lost: view.lost.node.length,
    bound: view.bound !== null, nodes: data.hasNodes,
  };
  for (const part of document.querySelectorAll("[data-needs]")) part.hidden = !present[part.dataset.needs];
  for (const part of document.querySelectorAll(".which")) part.textContent = viewName(view);
  tables.path.fill(pathColumns(view), view.path);
  tables.orders.fill(orderColumns(view), [...orders.name.keys()].sort((a, b) => orders.tardiness[b] - orders.tardiness[a]));
  tables.load.fill(loadColumns(view), [...load.jobs.keys()]);
  find();
}

// The whole name of a node or an order means that one alone. Any other text may be a part of any name.
function searched(wanted, jobs) {
  const { name, node, order } = chart.view.jobs, groups = [data.hasNodes ? nodes : [], chart.view.orders.name];
  const whole = groups.some((names) => names.some((name) => name.toLowerCase() === wanted));
  const fits = (name) => (whole ? name.toLowerCase() === wanted : name.toLowerCase().includes(wanted));
  const [onNode, inOrder] = groups.map((names) => names.map(fits));
  const found = jobs.filter((job) => onNode[node[job]] || inOrder[order?.[job]] || fits(name[job]));
  const exact = found.findIndex((job) => name[job].toLowerCase() === wanted);
  if (exact > 0) found.unshift(...found.splice(exact, 1));
  return found;
}

function choices() {
  const wanted = search.value.trim(), names = chart.view.orders.name;
  return [chosen("node") >= 0 && `node ${nodes[chosen("node")]}`, chosen("order") >= 0 && `order ${names[chosen("order")]}`, wanted && `“${wanted}”`].filter(Boolean);
}

function find() {
  const { view } = chart, { name, node, order } = view.jobs, wanted = search.value.trim().toLowerCase();
  const oneNode = chosen("node"), oneOrder = chosen("order"), narrowed = choices().length > 0;
  const inOrder = (job) => order[job] === oneOrder || view.orders.last[oneOrder] === job;
  matching = [...name.keys()].filter((job) => (oneNode < 0 || node[job] === oneNode) && (oneOrder < 0 || inOrder(job)));
  if (wanted) matching = searched(wanted, matching);
  chart.matches = narrowed ? new Uint8Array(name.length) : null;
  if (narrowed) for (const job of matching) chart.matches[job] = 1;
  visited = chart.picked = -1;
  element("found").textContent = narrowed ? `${number(matching.length)} of ${number(name.length)} match` : number(name.length);
  const critical = view.path.length && textColumn("Critical", (job) => (chart.critical[job] ? "yes" : ""));
  tables.jobs.fill([...jobColumns(view), critical], matching);
  element("answer").hidden = !narrowed;
  if (!narrowed) return;
  if (!matching.length) return void (element("answer").textContent = `No job matches ${choices().join(", ")}.`);
  const { start, finish } = view.jobs;
  if (matching.some((job) => finish[job] < chart.from || start[job] > chart.to)) chart.showAll();
  bringUp(matching[0], `${element("found").textContent}.${matching.length > 1 ? " First:" : ""}`);
}

// Scroll the chart to the job's lane, and describe the job next to the controls.
function bringUp(job, lead) {
  scroller.scrollTop = chart.view.jobs.lane[job] * chart.lane - Math.min(chart.height, innerHeight) / 4;
  element("answer").textContent = `${lead} ${describe(chart.view.jobs, job).join(" ")}`.trim();
  element("answer").hidden = false;
  const y = scroller.getBoundingClientRect().top + AXIS + (chart.view.jobs.lane[job] + 1) * chart.lane - scroller.scrollTop;
  if (y > innerHeight || y < 0) element("schedule").scrollIntoView();
}

function goTo(job, lead = "") {
  chart.zoomTo(job);
  chart.picked = job;
  bringUp(job, lead);
  redraw();
}

function choose(id, place) {
  element("node").selectedIndex = element("order").selectedIndex = 0;
  element(id).selectedIndex = place + 1;
  search.value = "";
  find();
  redraw();
}

function toPaper() {
  const { view } = chart, only = choices().length ? ` Only ${choices().join(", ")}: ${element("found").textContent}.` : "";
  const byNode = data.hasNodes && element("by-node").checked;
  document.body.classList.toggle("by-node", byNode);
  document.body.classList.toggle("narrowed", only !== "");
  element("chart-pages").replaceChildren(...chartPages(chart, shown(), `${view.title}. ${rangeText()}.${only}`));
  element("work-lists").replaceChildren(...(byNode ? workLists(view, matching, `${viewName(view)}${clock.start === null ? "" : `, from ${date(view.origin)}`}.${only}`) : []));
  for (const table of Object.values(tables)) table.render(table !== tables.jobs || !byNode);
}

function toScreen() {
  for (const id of ["chart-pages", "work-lists"]) element(id).replaceChildren();
  for (const table of Object.values(tables)) table.render();
  redraw();
}

on(element("zoom-in"), "click", () => chart.zoom(2));
on(element("zoom-out"), "click", () => chart.zoom(0.5));
on(element("zoom-all"), "click", () => chart.showAll());
on(element("view"), "change", showView);
for (const id of ["node", "order"]) on(element(id), "change", find);
on(search, "input", find);
on(search, "keydown", ({ key }) => {
  if (key !== "Enter" || !matching.length) return;
  visited = (visited + 1) % matching.length;
  goTo(matching[visited], `Match ${number(visited + 1)} of ${number(matching.length)}:`);
});
element("key").addEventListener("change", redraw);
element("print").addEventListener("click", () => print());
scroller.addEventListener("scroll", redraw);
addEventListener("resize", redraw);
addEventListener("beforeprint", toPaper);
addEventListener("afterprint", toScreen);
// Some browsers, and programs that print, only switch the style sheet.
matchMedia("print").addEventListener("change", ({ matches }) => {
  if (!matches) toScreen();
  else if (!element("chart-pages").hasChildNodes()) toPaper();
});
// The browser puts the controls' old values back after the scripts have run, and tells nobody.
on(window, "pageshow", ({ persisted }) => persisted || showView());

for (const [id, names] of Object.entries({ view: views.map(({ title }) => title), node: nodes, order: views[0].orders.name })) {
  const options = document.createDocumentFragment();
  names.forEach((name) => options.append(make("option", name)));
  element(id).append(options);
}
element("view").hidden = views.length < 2;
showView();
draw();
