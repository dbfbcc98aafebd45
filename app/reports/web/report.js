// The controls. What the page shows follows from their values alone, so that it matches them after Back.

usePlan(JSON.parse(element("data").textContent));

const canvas = element("gantt");
const chart = new Gantt(canvas);
new ChartPointer(chart, element("tip"), redraw);
const scroller = element("scroller");
const tables = {
  jobs: new SortableTable("jobs", goTo),
  moves: new SortableTable("moves", goTo),
  path: new SortableTable("path", goTo),
  orders: new SortableTable("orders", (order) => showOnly("order", order)),
  load: new SortableTable("load", (node) => showOnly("node", node)),
};
let stories = Array.isArray(data.stories) ? data.stories : [];
let matchingJobs = [];
let visitedMatch = NONE; // The place in matchingJobs that Enter went to last.
let redrawIsPending = false;

// Listen for an event, and draw the chart again afterwards.
function on(target, eventName, act) {
  target.addEventListener(eventName, (event) => {
    act(event);
    redraw();
  });
}

// A view's title without its figures: "Episode 4" from "Episode 4: makespan 30".
function viewName({ title }) {
  return title.slice(0, title.lastIndexOf(": "));
}

function chartOptions() {
  const { edges, jobs, orders } = chart.view;
  return {
    path: element("show-path").checked,
    transfers: element("show-transfers").checked && edges !== null,
    byOrder: element("by-order").checked && jobs.order !== null,
    due: orders.due[chosen("order")] ?? null,
  };
}

// The time in sight, in words. Zoomed in, its ends get as many digits as it takes to tell them apart.
function rangeText() {
  const { origin, end } = chart.view;
  let first = origin;
  let last = end;
  if (chart.from > origin || chart.to < origin + chart.span) {
    const digits = 4 + Math.log10((origin + chart.span) / (chart.to - chart.from));
    first = Number(chart.from.toPrecision(digits));
    last = Number(chart.to.toPrecision(digits));
  }
  return hasDates ? `${date(first)} to ${date(last)}` : `Time ${number(first)} to ${amount(last)}`;
}

function draw() {
  redrawIsPending = false;
  if (!canvas.clientWidth) return; // It is hidden, as while printing.
  chart.scrollTop = scroller.scrollTop;
  const { tooManyTransfers } = chart.draw(chartOptions(), canvas.clientWidth, devicePixelRatio);
  const hint = tooManyTransfers ? "Zoom in to see the transfers. " : "";
  element("range").textContent = hint + rangeText();
}

// Draw once before the next frame, however often this is called.
function redraw() {
  if (!redrawIsPending) requestAnimationFrame(draw);
  redrawIsPending = true;
}

// Whether a view has each thing that a part of the page names in its `data-needs`.
function featuresOf(view) {
  return {
    nodes: data.hasNodes,
    people: people.length > 0,
    dates: hasDates,
    lists: data.hasNodes || people.length > 0 || hasDates,
    listKinds: people.length > 0 || hasDates,
    path: view.path.length > 0,
    transfers: view.edges !== null && view.edges.transfer.some((time) => time > 0),
    order: view.jobs.order !== null,
    setup: view.jobs.setup !== null,
    break: data.breaks.some(({ start }) => start.length > 0),
    due: view.orders.due.some((due) => due !== null),
    late: view.orders.tardiness.some((late) => late > 0),
    outage: view.outages.node.length > 0,
    lost: view.lost.node.length > 0,
    bound: view.bound !== null,
    replan: data.replannedAt !== null,
    moves: data.moves.job.length > 0,
  };
}

function showView() {
  const view = views[element("view").selectedIndex];
  chart.show(view);
  canvas.parentElement.style.height = `${chart.fullHeight}px`;
  canvas.style.height = `${chart.height}px`;
  const features = featuresOf(view);
  for (const part of document.querySelectorAll("[data-needs]")) part.hidden = !features[part.dataset.needs];
  for (const part of document.querySelectorAll(".which")) part.textContent = viewName(view);

  const { tardiness } = view.orders;
  const latestFirst = indices(tardiness).sort((a, b) => tardiness[b] - tardiness[a]);
  tables.orders.fill(orderColumns(view), latestFirst);
  tables.path.fill(pathColumns(view), view.path);
  tables.load.fill(loadColumns(view), indices(nodes));
  applyFilter();
}

function applyFilter() {
  const { view } = chart;
  const { name, start, finish } = view.jobs;
  const filter = filterText(view);
  matchingJobs = filteredJobs(view);
  visitedMatch = NONE;
  chart.picked = NONE;
  tables.jobs.fill(jobTableColumns(view), matchingJobs);
  listMoves(view);
  showStory(view);
  if (!filter) {
    chart.matches = null;
    element("jobs-found").textContent = number(name.length);
    element("answer").hidden = true;
    return;
  }

  chart.matches = new Uint8Array(name.length);
  for (const job of matchingJobs) chart.matches[job] = 1;
  element("jobs-found").textContent = matchCount();
  if (matchingJobs.length === 0) {
    showAnswer(`No ${data.terms.job} matches ${filter}.`);
    return;
  }
  if (matchingJobs.some((job) => finish[job] < chart.from || start[job] > chart.to)) chart.showAll();
  scrollToJob(matchingJobs[0], matchingJobs.length > 1 ? `${matchCount()}. First:` : `${matchCount()}.`);
}

// Why the chosen order ends when it does. Stories are about the best schedule only.
function showStory(view) {
  const lines = view === views[0] ? stories[chosen("order")] : undefined;
  element("story-section").hidden = !lines;
  if (!lines) return;
  const isStep = (line) => line.startsWith(" ");
  element("story").replaceChildren(...lines.map((line) => make("p", line.trim(), isStep(line) ? "step" : "")));
}

// Many stories come compressed. The rest of the page does not wait for them.
async function unpackStories() {
  const packed = Uint8Array.from(atob(data.stories), (character) => character.charCodeAt(0));
  const unpacked = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  stories = await new Response(unpacked).json();
  showStory(chart.view);
}

// Like the jobs, the moves follow the filter. A job that left the chosen node counts too.
function listMoves(view) {
  const matching = new Set(matchingJobs);
  const { job, oldNode } = data.moves;
  const onlyByNode = chosen("order") === NONE && chosen("person") === NONE && !search.value.trim();
  const leftChosenNode = (move) => onlyByNode && oldNode[move] === nodes[chosen("node")];
  const shown = job.filter((moved, move) => matching.has(moved) || leftChosenNode(move));
  tables.moves.fill(moveColumns(view), shown);
  const ofAll = shown.length < job.length ? ` of ${number(job.length)} match` : "";
  element("moves-found").textContent = number(shown.length) + ofAll;
  element("moves-section").classList.toggle("empty", shown.length === 0);
}

function matchCount() {
  return `${number(matchingJobs.length)} of ${number(chart.view.jobs.name.length)} match`;
}

// A line above the chart.
function showAnswer(text) {
  element("answer").textContent = text;
  element("answer").hidden = false;
}

// Scroll to the job's lane, and describe the job above the chart, after the `opening` words.
function scrollToJob(job, opening) {
  const { jobs } = chart.view;
  const laneTop = jobs.lane[job] * chart.laneHeight;
  scroller.scrollTop = laneTop - Math.min(chart.height, innerHeight) / 4;
  showAnswer(`${opening} ${jobs.name[job]} ${placement(jobs, job)}`.trim());
  const chartTop = scroller.getBoundingClientRect().top - scroller.scrollTop;
  const laneBottom = chartTop + AXIS_HEIGHT + laneTop + chart.laneHeight;
  if (laneBottom > innerHeight || laneBottom < 0) element("schedule").scrollIntoView();
}

function goTo(job, opening = "") {
  chart.zoomTo(job);
  chart.picked = job;
  scrollToJob(job, opening);
  redraw();
}

function goToNextMatch() {
  if (matchingJobs.length === 0) return;
  visitedMatch = (visitedMatch + 1) % matchingJobs.length;
  goTo(matchingJobs[visitedMatch], `Match ${number(visitedMatch + 1)} of ${number(matchingJobs.length)}:`);
}

// Set the filter to one node or one order, and nothing else. `id` is that of its list.
function showOnly(id, place) {
  element("node").selectedIndex = 0;
  element("order").selectedIndex = 0;
  element("person").selectedIndex = 0;
  search.value = "";
  element(id).selectedIndex = place + 1;
  applyFilter();
  redraw();
}

function prepareForPaper() {
  const { view } = chart;
  const filter = filterText(view);
  const filterNote = filter ? ` Only ${filter}: ${matchCount()}.` : "";

  const chartCaption = `${view.title}. ${rangeText()}.${filterNote}`;
  const pages = chartPages(chart, chartOptions(), chartCaption);
  element("chart-pages").replaceChildren(...pages);
  // A filtered print leaves out what concerns the whole plan, and so begins with the chart.
  // If nothing matches there is no chart, and the summary stays.
  const beginsWithChart = filter !== "" && pages.length > 0;
  document.body.classList.toggle("filtered", filter !== "");
  document.body.classList.toggle("chart-first", beginsWithChart);
  if (beginsWithChart) document.body.prepend(element("chart-pages"));
  else element("work-lists").before(element("chart-pages"));

  const viewNote = views.length > 1 ? ` ${viewName(view)}.` : "";
  const lists = element("with-lists").checked ? workLists(view, viewNote + filterNote) : [];
  element("work-lists").replaceChildren(...lists);
  // The work lists replace the table of jobs. In a project without nodes, they lack the jobs without a crew.
  const listsHaveAllJobs = lists.length > 0 && (data.hasNodes || chosen("person") !== NONE);
  document.body.classList.toggle("lists-have-all-jobs", listsHaveAllJobs);
  for (const table of Object.values(tables)) {
    table.render({ allPages: !(listsHaveAllJobs && table === tables.jobs) });
  }
}

// With a person chosen, that person's list. Under another filter, people's lists are printed only on their own.
function workLists(view, note) {
  if (chosen("person") !== NONE) return listsOfKind(view, "person", matchingJobs, note, people[chosen("person")]);
  const kinds = element("list-kind").value.split(" ");
  if (filterText(view) && data.hasNodes) kinds.length = 1;
  return kinds.flatMap((kind) => listsOfKind(view, kind, matchingJobs, note));
}

function prepareForScreen() {
  element("chart-pages").replaceChildren();
  element("work-lists").replaceChildren();
  for (const table of Object.values(tables)) table.render();
  redraw();
}

function addOptions(id, names) {
  const options = document.createDocumentFragment();
  for (const name of names) options.append(make("option", name));
  element(id).append(options);
}

on(element("zoom-in"), "click", () => chart.zoom(2));
on(element("zoom-out"), "click", () => chart.zoom(0.5));
on(element("zoom-all"), "click", () => chart.showAll());
on(element("view"), "change", showView);
on(element("node"), "change", applyFilter);
on(element("order"), "change", applyFilter);
on(element("person"), "change", applyFilter);
on(search, "input", applyFilter);
on(search, "keydown", ({ key }) => {
  if (key === "Enter") goToNextMatch();
});
element("key").addEventListener("change", redraw);
element("print").addEventListener("click", () => print());
scroller.addEventListener("scroll", redraw);
addEventListener("resize", redraw);
addEventListener("beforeprint", prepareForPaper);
addEventListener("afterprint", prepareForScreen);
// Some browsers, and programs that print, send neither event, and only switch the style sheet.
matchMedia("print").addEventListener("change", ({ matches }) => {
  if (!matches) prepareForScreen();
  else if (!element("chart-pages").hasChildNodes()) prepareForPaper();
});
// After Back, the browser restores the controls' values once the scripts have run, without a change event.
on(window, "pageshow", ({ persisted }) => {
  if (!persisted) showView();
});

addOptions("view", views.map(({ title }) => title));
addOptions("node", nodes);
addOptions("person", people);
addOptions("order", views[0].orders.name);
element("view").hidden = views.length < 2;
showView();
draw();
if (!Array.isArray(data.stories)) unpackStories();
