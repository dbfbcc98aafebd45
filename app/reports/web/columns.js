// The columns of each table. A column is left out where the scenario lacks its feature.

function jobTableColumns(view) {
  const columns = [...nameColumns(view), ...describedColumns(view.jobs.labels, view), ...setupColumns(view)];
  columns.push(...timeColumns(view), ...holdingColumns(view));
  const { attempts } = view.jobs;
  if (attempts) columns.push(numberColumn("Attempts", (job) => attempts[job]));
  if (view.path.length) {
    const critical = new Set(view.path);
    columns.push(textColumn("Critical", (job) => (critical.has(job) ? "yes" : "")));
  }
  return columns;
}

// From columns as work_lists.py describes them: a title, a kind, and values by row.
function describedColumns(columns, view) {
  const dateText = workListDate(view);
  return columns.map(({ title, values, kind }) => {
    const name = capitalised(title);
    const value = (row) => values[row];
    if (kind === "moment") return momentColumn(name, value, dateText);
    if (kind === "deadline") return momentColumn(name, value, (time) => deadline(time, dateText));
    if (kind === "length") return lengthColumn(name, value);
    return kind === "number" ? numberColumn(name, value) : textColumn(name, value);
  });
}

function pathColumns(view) {
  const { path, jobs } = view;
  const placeOnPath = new Map(path.map((job, place) => [job, place]));

  function waitsFor(job) {
    const before = path[placeOnPath.get(job) - 1];
    if (before === undefined) return "";
    const sameNode = data.hasNodes && jobs.node[before] === jobs.node[job];
    return sameNode ? `${jobs.name[before]}, on the same ${data.terms.node}` : jobs.name[before];
  }
  return [
    numberColumn("No.", (job) => placeOnPath.get(job) + 1),
    ...nameColumns(view),
    ...timeColumns(view),
    textColumn("Waits for", waitsFor),
  ];
}

function nameColumns({ jobs, orders }) {
  const columns = [textColumn(capitalised(data.terms.job), (job) => jobs.name[job])];
  if (data.hasNodes) columns.push(textColumn(capitalised(data.terms.node), (job) => nodes[jobs.node[job]]));
  if (jobs.order) columns.push(textColumn("Order", (job) => orders.name[jobs.order[job]] ?? ""));
  return columns;
}

function setupColumns({ jobs }) {
  return jobs.setup ? [lengthColumn("Set-up", (job) => jobs.setup[job] || null)] : [];
}

// Where nodes have breaks, "Work" is the job's time without them. A real job also has the time that was expected.
function timeColumns({ jobs }) {
  let lengthTitle = jobs.work ? "Work" : "Length";
  if (jobs.expected) lengthTitle = "Actual";
  const columns = [
    momentColumn("Start", (job) => jobs.start[job]),
    momentColumn("Finish", (job) => jobs.finish[job]),
    lengthColumn(lengthTitle, (job) => workOf(jobs, job), (job) => jobs.finish[job]),
  ];
  if (jobs.expected) columns.push(lengthColumn("Expected", (job) => jobs.expected[job]));
  return columns;
}

function workOf({ start, finish, work }, job) {
  return work ? work[job] : finish[job] - start[job];
}

// What a job holds while it runs.
function holdingColumns({ jobs }) {
  const columns = [];
  if (jobs.cores) columns.push(numberColumn("Cores", (job) => jobs.cores[job]));
  if (jobs.needs) columns.push(textColumn("Needs", (job) => jobs.needs[job]));
  if (jobs.crew) columns.push(textColumn("People", (job) => crewNames(jobs, job)));
  return columns;
}

function crewNames({ crew }, job) {
  return crew[job].map((person) => people[person]).join(", ");
}

// To make room, a work list's dates leave the year to its title, unless that would be ambiguous.
function workListDate({ origin, end }) {
  const days = ((end - origin) * clock.seconds) / DAY;
  return days > 300 ? date : dateWithoutYear;
}

// The rows are jobs. "Old node" is blank for a job that stayed on its node.
function moveColumns(view) {
  const { jobs } = view;
  const { oldNode, oldStart } = data.moves;
  const moveOf = new Map(data.moves.job.map((job, move) => [job, move]));
  const formerNode = (job) => oldNode[moveOf.get(job)];
  const formerStart = (job) => oldStart[moveOf.get(job)];
  const columns = nameColumns(view);
  if (data.hasNodes) {
    const otherNode = (job) => (formerNode(job) === nodes[jobs.node[job]] ? "" : formerNode(job));
    columns.push(textColumn(`Old ${data.terms.node}`, otherNode));
  }
  const magnitude = (job) => Math.max(jobs.start[job], formerStart(job));
  columns.push(momentColumn("Old start", formerStart), momentColumn("Start", (job) => jobs.start[job]));
  columns.push(lengthColumn("Later by", (job) => jobs.start[job] - formerStart(job), magnitude, { withDays: true }));
  if (data.moves.firstShifted < data.moves.job.length) {
    columns.push(textColumn("Change", (job) => (moveOf.get(job) < data.moves.firstShifted ? "moved" : "time only")));
  }
  return columns;
}

function orderColumns({ orders, jobs }) {
  const { name, last, due, weight, tardiness } = orders;
  const finish = (order) => jobs.finish[last[order]] ?? null;
  const columns = [textColumn("Order", (order) => name[order]), momentColumn("Finish", finish)];
  if (due.some((time) => time !== null)) {
    const lateBy = lengthColumn("Late by", (order) => tardiness[order] || null, finish, { withDays: true });
    lateBy.className += " late";
    columns.push(momentColumn("Due", (order) => due[order], deadline), lateBy);
  }
  if (weight.some((value) => value !== 1)) columns.push(numberColumn("Weight", (order) => weight[order]));
  return columns;
}

function loadColumns({ load, jobs, end }) {
  const rounded = (sum) => Number(sum.toPrecision(12)); // Adding floats leaves an error in the last digits.
  const columns = [textColumn(capitalised(data.terms.node), (node) => nodes[node])];
  if (data.cores) columns.push(numberColumn("Cores", (node) => data.cores[node]));
  columns.push(numberColumn(`${capitalised(data.terms.job)}s`, (node) => load.jobs[node]));
  columns.push(lengthColumn(data.cores ? "Work × cores" : "Work", (node) => rounded(load.work[node]), () => end));
  if (jobs.setup) columns.push(lengthColumn("Set-ups", (node) => rounded(load.setups[node])));
  columns.push(lengthColumn("Available", (node) => rounded(load.available[node]), () => end));
  columns.push(numberColumn("Load", (node) => load.share[node], percent));
  return columns;
}
