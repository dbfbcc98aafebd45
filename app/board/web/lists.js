"use strict";
// The lists below the charts: the orders, the steps, and what has been recorded.

let currentList = "orders";
let listedPlan = null;
let listedAs = "";
let onlyMoved = false;
const tables = {
  orders: new SortableTable("orders", (order) => chooseOrder(listedPlan.view.orders.name[order])),
  steps: new SortableTable("steps", (job) => chooseStep(listedPlan.view.jobs.name[job], { reveal: true })),
};

function foundText() {
  return element("find").value.trim().toLowerCase();
}

function isStepFound(plan, job) {
  const { jobs, orders } = plan.view;
  const names = [jobs.name[job], plan.content.nodes[jobs.node[job]], orders.name[plan.orderOf(job)]];
  names.push(...jobs.labels.filter(({ kind }) => kind === "text").map(({ values }) => values[job]));
  names.push(...(jobs.crew?.[job] ?? []).map((person) => plan.content.people[person]));
  const text = foundText();
  return names.some((name) => name?.toLowerCase().includes(text));
}

function openList(name, { moved = false } = {}) {
  currentList = name;
  onlyMoved = moved;
  showLists();
}

function showMovedSteps() {
  openList("steps", { moved: true });
  element("lists").scrollIntoView({ block: "nearest" });
  element("steps").querySelector("tbody tr")?.focus();
}

function showLists() {
  const plan = foremostPlan()?.use();
  element("lists").hidden = !plan;
  if (!plan) return;
  if (currentList === "orders" && plan.view.orders.name.length === 0) currentList = "steps";
  onlyMoved &&= plan === board.draft;
  markCurrent(element("list-tabs"), "list", currentList);
  element("list-tabs").firstElementChild.hidden = plan.view.orders.name.length === 0;
  for (const part of element("lists").querySelectorAll("div[data-list]"))
    part.hidden = part.dataset.list !== currentList;
  for (const [name, table] of Object.entries(tables)) table.pager.classList.toggle("unwanted", name !== currentList);
  element("with-done-label").hidden = currentList !== "steps";
  const ofDraft = plan === board.draft && board.inForce && currentList !== "records";
  element("list-of").textContent = onlyMoved ? "that the draft moves" : ofDraft ? "in the draft" : "";
  if (currentList === "records") return showRecords();

  const { revision, now } = board.state;
  const shownAs = JSON.stringify([
    plan.key,
    currentList,
    onlyMoved,
    foundText(),
    element("with-done").checked,
    revision,
    now,
  ]);
  if (shownAs === listedAs) return;
  listedAs = shownAs;
  keepingPlace(tables[currentList], plan, () => (currentList === "orders" ? listOrders(plan) : listSteps(plan)));
}

// The list is made anew for each draft. The row that had the focus keeps it, or else hands it to its neighbour.
function keepingPlace({ table, pager }, plan, fill) {
  const focused = document.activeElement.closest(`#${table.id} tbody tr`);
  const place = focused?.sectionRowIndex;
  const { scrollTop } = table.parentElement;
  const page = pager.selectedIndex;
  listedPlan = plan;
  fill();
  if (page > 0 && page < pager.length) {
    pager.selectedIndex = page;
    tables[table.id].render();
  }
  table.parentElement.scrollTop = scrollTop;
  if (!focused) return;
  const rows = [...table.tBodies[0].rows];
  const same = rows.find((row) => row.firstChild.textContent === focused.firstChild.textContent);
  (same ?? rows[Math.min(place, rows.length - 1)])?.focus({ preventScroll: true });
}

function listOrders(plan) {
  const { jobs, orders } = plan.view;
  const found = new Set(
    indices(jobs.name)
      .filter((job) => isStepFound(plan, job))
      .map((job) => plan.orderOf(job)),
  );
  const finish = (order) => jobs.finish[orders.last[order]];
  const rows = indices(orders.name).filter((order) => !foundText() || found.has(order));
  const isOver = (order) => plan.stages[orders.last[order]] === "done";
  rows.sort((a, b) => isOver(a) - isOver(b) || orders.tardiness[b] - orders.tardiness[a] || finish(a) - finish(b));
  const [name, ...others] = orderColumns(plan.view);
  const labels = jobs.labels.filter(({ title }) => title !== "operation");
  const ofOrder = labels.map((column) => ({ ...column, values: orders.last.map((job) => column.values[job]) }));
  const state = textColumn("State", (order) => (isOver(order) ? plan.stageText(orders.last[order]) : ""));
  tables.orders.fill([name, ...describedColumns(ofOrder, plan.view), ...others, state], rows);
}

function listSteps(plan) {
  const { jobs } = plan.view;
  const isWanted = (job) => {
    if (onlyMoved) return plan.moved.has(jobs.name[job]);
    return element("with-done").checked || plan.knownStage(jobs.name[job]) !== "done";
  };
  // A step that is done only by the plan stays for a day, so that it can be ticked off or put right.
  const isOld = (job) =>
    plan.stages[job] === "done" && (!hasDates || (plan.now - jobs.finish[job]) * clock.seconds > DAY);
  const rows = indices(jobs.name).filter(
    (job) => isWanted(job) && (element("with-done").checked || !isOld(job)) && isStepFound(plan, job),
  );
  const columns = nameColumns(plan.view).filter(({ title }) => title !== "Order");
  columns.push(...describedColumns(jobs.labels, plan.view));
  columns.push(momentColumn("Start", (job) => jobs.start[job], dateWithoutYear));
  columns.push(momentColumn("Finish", (job) => jobs.finish[job], dateWithoutYear));
  if (onlyMoved) columns.push(textColumn("In force", (job) => formerPlace(plan, job)));
  else if (jobs.crew) columns.push(textColumn("People", (job) => crewNames(jobs, job)));
  columns.push(textColumn("State", (job) => plan.stageText(job) || (plan.pins.has(jobs.name[job]) ? "Pinned" : "")));
  tables.steps.fill(columns, rows);
}

function showRecords() {
  const rows = board.state.records.map(({ text, unused }, place) => {
    const takeBack = button("Take back", () => commandOrNotice("take back", { place }), "link");
    takeBack.ariaLabel = `Take back: ${text}`;
    takeBack.dataset.place = place; // So that refill() replaces a button whose record has moved in the list.
    const words = box("td", "", text, unused && make("span", ` Not used: ${unused}.`, "muted"));
    return text.toLowerCase().includes(foundText()) && box("tr", "", words, box("td", "n", takeBack));
  });
  const about =
    "Breakdowns, absences, overtime and rush orders stay here. Reports on steps go into the next plan that you accept.";
  refill(element("records"), [
    box("table", "", ...rows.toReversed()),
    hint(rows.length ? about : `Nothing yet. ${about}`),
  ]);
}

for (const [name, { table }] of Object.entries(tables)) {
  // The table words its cells when it is sorted or paged, and must do so by its own plan's clock.
  for (const type of ["click", "change"]) element("lists").addEventListener(type, () => listedPlan?.use(), true);
  table.addEventListener("keydown", (event) => {
    if (name !== "steps" || !event.target.matches("tbody tr") || event.key.length !== 1 || event.key === " ") return;
    event.target.click();
    handleStepKey(event);
  });
}
